#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "headrace/loader/delivery.h"
#include "headrace/loader/scan/lane.h"

namespace headrace {

struct ScanDelivery {
  Delivery delivery;
  /// For each packed batch, its tokens.
  std::vector<int64_t> tokens;
};

/// Which rows go into a rank's batches of some steps. Any thread may then copy them together.
class Draft {
 public:
  explicit Draft(const ScanPlan& plan) : plan_(&plan) {}

  /// Takes the rows of each of the rank's lanes, which fill the lane's slots from the front.
  void add_step(std::span<const std::vector<GroupRun>> lanes);
  /// About what the arrays will hold.
  int64_t bytes() const { return bytes_; }
  int64_t batches() const { return std::ssize(cuts_); }

  ScanDelivery assemble(BufferPool& pool) const;

 private:
  /// Batches of one schema and stream name. A run without a group is padding.
  struct Part {
    size_t stream = 0;
    std::vector<GroupRun> runs;
    int64_t rows = 0;
    /// Whether it is one run, which is delivered where it lies.
    bool is_in_place = false;
  };
  struct Cut {
    size_t part = 0;
    int64_t rows = 0;
    int64_t padding = 0;
  };

  void add_batch(std::span<GroupRun> runs);
  size_t find_part(size_t stream, std::span<const GroupRun> batch, int64_t padding);
  std::vector<Array> copy_rows(const Part& part, BufferPool& pool) const;
  std::vector<int64_t> count_tokens(std::span<const std::vector<PackedRow>> parts) const;
  bool has_pure_batches() const { return plan_->streams.size() == 1 || !mixes_within_batches(plan_->order.batching); }

  const ScanPlan* plan_;
  std::vector<Part> parts_;
  std::vector<Cut> cuts_;
  int64_t bytes_ = 0;
};

}  // namespace headrace
