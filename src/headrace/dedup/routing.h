#pragma once

#include <cstdint>
#include <vector>

#include "headrace/dedup/buckets.h"
#include "headrace/dedup/entries.h"

// The two shuffles around confirming: members go to their component's unit, and removals back to their rows.
namespace headrace::dedup {

class MemberRouter {
 public:
  struct Block {
    uint64_t first_id = 0;
    uint64_t first_row = 0;
    /// Its rows rank before all others.
    bool is_reference = false;
    Bytes sketches;
    Bytes holders;
    /// What Components wrote for its ids.
    Bytes labels;
  };

  MemberRouter(int sketch_bytes, size_t parts, int64_t memory, ByteSink& sink);

  void add(const Block& block);
  std::vector<Section> finish() { return buckets_.finish(); }

 private:
  size_t sketch_bytes_;
  size_t parts_;
  Buckets buckets_;
};

class RemovalRouter {
 public:
  /// Each part takes the rows from its start on. The starts ascend, and no row lies before the first.
  RemovalRouter(std::vector<uint64_t> starts, int64_t memory, ByteSink& sink);

  void add(const Removal& removal);
  void add_all(Bytes removals);
  std::vector<Section> finish() { return buckets_.finish(); }

 private:
  std::vector<uint64_t> starts_;
  Buckets buckets_;
};

}  // namespace headrace::dedup
