#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "headrace/dedup/entries.h"
#include "headrace/dedup/spill.h"

namespace headrace::dedup {

/// Orders members by component, rank and row. Past its memory it spills sorted runs, and merges them.
class MemberSorter {
 public:
  /// It will be given about `expected_bytes`.
  MemberSorter(int sketch_bytes, int64_t expected_bytes, int64_t memory, Spill& spill);

  void add(Bytes members);
  /// Ends the adding. Returns how much memory it holds from then on.
  int64_t close();
  /// Visits each member, which its sketch follows. `visit` may write to the spill.
  void drain(const std::function<void(const uint8_t*)>& visit);

 private:
  void visit_in_order(const std::function<void(const uint8_t*)>& visit) const;
  void spill_run();
  void merge_runs(const std::function<void(const uint8_t*)>& visit);

  size_t entry_bytes_;
  size_t capacity_;
  Spill& spill_;
  std::vector<uint8_t> members_;
  std::vector<ByteRange> runs_;
};

}  // namespace headrace::dedup
