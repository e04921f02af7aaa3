// Each group of slots reads its own stretch of one interleave, a position a step. They start at scattered places in
// their stretches and wrap around, or else they would all meet a rare stream in the same step.
#include <algorithm>

#include "headrace/base/random.h"
#include "headrace/order/interleave.h"
#include "headrace/order/pattern.h"

namespace headrace {
namespace {

class GroupedPattern final : public MixPattern {
 public:
  GroupedPattern(int64_t group_slots, int64_t steps, std::span<const int64_t> groups)
      : group_slots_(group_slots), steps_(steps), streams_(groups) {}

  void append_runs(int64_t step, Slots slots, std::vector<Run>& runs) const override {
    for_each_group(slots, [&](int64_t group, int64_t width) {
      const int64_t position = start_of(group) + step;
      append_run(runs, streams_.stream_at(group * steps_ + position - (position < steps_ ? 0 : steps_)), width);
    });
  }

  void add_taken(Slots lane, int64_t step, std::span<int64_t> rows) const override {
    if (step == steps_) {
      add_totals_before(lane.end, 1, rows);
      add_totals_before(lane.begin, -1, rows);
      return;
    }
    for_each_group(lane, [&](int64_t group, int64_t width) {
      const int64_t start = start_of(group);
      add_between(group * steps_, start, std::min(start + step, steps_), width, rows);
      if (start + step > steps_) add_between(group * steps_, 0, start + step - steps_, width, rows);
    });
  }

 private:
  // Any regular spacing falls in step with the interleave at some weights, and then a step holds just one stream.
  int64_t start_of(int64_t group) const {
    return static_cast<int64_t>(Random{static_cast<uint64_t>(group)}.below(steps_));
  }

  /// With how many of the slots lie in it.
  template <class Action>
  void for_each_group(Slots slots, const Action& action) const {
    for (int64_t group = slots.begin / group_slots_; group * group_slots_ < slots.end; ++group) {
      action(group, std::min((group + 1) * group_slots_, slots.end) - std::max(group * group_slots_, slots.begin));
    }
  }

  void add_between(int64_t origin, int64_t begin, int64_t end, int64_t times, std::span<int64_t> rows) const {
    streams_.add_counts(origin + end, times, rows);
    streams_.add_counts(origin + begin, -times, rows);
  }

  void add_totals_before(int64_t slot, int64_t sign, std::span<int64_t> rows) const {
    const int64_t origin = slot / group_slots_ * steps_;
    streams_.add_counts(origin, sign * group_slots_, rows);
    add_between(origin, 0, steps_, sign * (slot % group_slots_), rows);
  }

  int64_t group_slots_;
  int64_t steps_;
  Interleave streams_;
};

}  // namespace

std::unique_ptr<MixPattern> grouped_pattern(int64_t group_slots, int64_t steps, std::span<const int64_t> groups) {
  return std::make_unique<GroupedPattern>(group_slots, steps, groups);
}

}  // namespace headrace
