#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "headrace/order/interleave.h"
#include "headrace/order/pattern.h"

namespace headrace {

/// Deals so many rows of each stream into steps: full ones by the batching method, and then a tail for what is left.
/// The tail's rows are spread over its slots, so that however they are cut into batches, as few as possible are empty.
class Mix {
 public:
  Mix(const OrderSettings& settings, std::span<const int64_t> rows);

  int64_t rows() const { return rows_; }
  int64_t full_steps() const { return full_steps_; }
  /// Without the tail, if it is dropped.
  int64_t steps() const { return steps_; }

  int64_t real_rows(int64_t step, Slots slots) const;
  /// The streams of those rows, in order.
  void append_runs(int64_t step, Slots slots, std::vector<Run>& runs) const;
  /// The stream of a slot's group, even if the group is empty.
  size_t stream_at(int64_t step, int64_t slot) const;

  /// Adds what a lane takes of each stream before `step`.
  void add_taken(int64_t lane, int64_t step, std::span<int64_t> rows) const;
  /// What the lanes before this one take of a stream in all, a dropped tail included.
  int64_t taken_before(int64_t lane, size_t stream) const { return lane_starts_[lane][stream]; }

 private:
  void deal_tail_by_stream(std::span<const int64_t> rows);
  /// Calls `action(group, first, end)` for the rows that each of the tail's groups has in these slots.
  template <class Action>
  void for_each_tail_group(int64_t step, Slots slots, const Action& action) const;

  int64_t slots_;
  int64_t lane_slots_;
  int64_t rows_;
  int64_t full_steps_ = 0;
  int64_t steps_ = 0;
  std::shared_ptr<const MixPattern> pattern_;
  int64_t tail_group_slots_;
  std::vector<Interleave> tail_groups_;
  std::vector<std::vector<int64_t>> lane_starts_;
};

}  // namespace headrace
