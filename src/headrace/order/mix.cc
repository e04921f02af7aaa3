#include "headrace/order/mix.h"

#include <algorithm>
#include <numeric>

#include "headrace/base/bytes.h"
#include "headrace/order/fractions.h"

namespace headrace {

Mix::Mix(const OrderSettings& settings, std::span<const int64_t> rows)
    : slots_(settings.global_batch_size),
      lane_slots_(settings.lane_slots()),
      rows_(std::reduce(rows.begin(), rows.end())),
      tail_group_slots_(slots_) {
  // A lone stream fills a step at one stroke.
  const bool is_alone = std::ranges::count(rows, rows_) > 0;
  const int64_t group_slots = is_alone ? slots_ : settings.group_slots;
  std::vector<int64_t> groups(rows.size());
  std::ranges::transform(rows, groups.begin(), [&](int64_t count) { return count / group_slots; });
  const Interleave all_groups(groups);
  const int64_t groups_in_step = slots_ / group_slots;
  full_steps_ = all_groups.size() / groups_in_step;
  std::ranges::fill(groups, 0);
  all_groups.add_counts(full_steps_ * groups_in_step, 1, groups);

  const bool is_stratified = settings.batching == Batching::Stratified && !is_alone && full_steps_ > 0;
  pattern_ = is_stratified ? stratified_pattern(settings, full_steps_, groups)
                           : grouped_pattern(group_slots, full_steps_, groups);

  std::vector<int64_t> left(rows.begin(), rows.end());
  for (size_t stream = 0; stream < left.size(); ++stream) left[stream] -= groups[stream] * group_slots;
  if (!mixes_within_batches(settings.batching)) {
    tail_group_slots_ = group_slots;
    deal_tail_by_stream(left);
  } else if (rows_ % slots_ > 0) {
    tail_groups_.emplace_back(left);
  }
  const int64_t all_steps = full_steps_ + std::ssize(tail_groups_) * tail_group_slots_ / slots_;
  steps_ = settings.last_batch == LastBatch::Drop ? full_steps_ : all_steps;

  lane_starts_.assign(settings.lanes + 1, std::vector<int64_t>(rows.size()));
  for (int64_t lane = 0; lane < settings.lanes; ++lane) {
    lane_starts_[lane + 1] = lane_starts_[lane];
    add_taken(lane, all_steps, lane_starts_[lane + 1]);
  }
}

// The groups that would be left over go to the streams whose groups are fullest.
void Mix::deal_tail_by_stream(std::span<const int64_t> rows) {
  std::vector<int64_t> groups(rows.size());
  std::ranges::transform(rows, groups.begin(), [&](int64_t count) { return ceil_div(count, tail_group_slots_); });
  const int64_t needed = std::reduce(groups.begin(), groups.end());
  for (int64_t dealt = needed; dealt < round_up(needed, slots_ / tail_group_slots_); ++dealt) {
    size_t fullest = 0;
    for (size_t stream = 1; stream < rows.size(); ++stream) {
      const bool is_fuller = wide(rows[stream]) * wide(groups[fullest]) > wide(rows[fullest]) * wide(groups[stream]);
      if (rows[fullest] == 0 || is_fuller) fullest = stream;
    }
    ++groups[fullest];
  }
  for (size_t stream = 0; stream < rows.size(); ++stream) {
    const auto start = [&](int64_t group) { return part_start(group, groups[stream], rows[stream]); };
    for (int64_t group = 0; group < groups[stream]; ++group) {
      tail_groups_.push_back(Interleave::of_one(stream, start(group + 1) - start(group)));
    }
  }
}

template <class Action>
void Mix::for_each_tail_group(int64_t step, Slots slots, const Action& action) const {
  const int64_t width = tail_group_slots_;
  for (int64_t start = round_down(slots.begin, width); start < slots.end; start += width) {
    const Interleave& group = tail_groups_[((step - full_steps_) * slots_ + start) / width];
    const auto rows_before = [&](int64_t slot) {
      return ceil_div(std::clamp<int64_t>(slot - start, 0, width) * group.size(), width);
    };
    action(group, rows_before(slots.begin), rows_before(slots.end));
  }
}

int64_t Mix::real_rows(int64_t step, Slots slots) const {
  if (step < full_steps_) return slots.size();
  int64_t rows = 0;
  for_each_tail_group(step, slots, [&](const Interleave&, int64_t first, int64_t end) { rows += end - first; });
  return rows;
}

void Mix::append_runs(int64_t step, Slots slots, std::vector<Run>& runs) const {
  if (step < full_steps_) {
    pattern_->append_runs(step, slots, runs);
    return;
  }
  for_each_tail_group(step, slots, [&](const Interleave& group, int64_t first, int64_t end) {
    for (int64_t row = first; row < end; ++row) append_run(runs, group.stream_at(row), 1);
  });
}

size_t Mix::stream_at(int64_t step, int64_t slot) const {
  if (step >= full_steps_) return tail_groups_[((step - full_steps_) * slots_ + slot) / tail_group_slots_].stream_at(0);
  std::vector<Run> runs;
  pattern_->append_runs(step, {slot, slot + 1}, runs);
  return runs[0].stream;
}

void Mix::add_taken(int64_t lane, int64_t step, std::span<int64_t> rows) const {
  const Slots slots{lane * lane_slots_, (lane + 1) * lane_slots_};
  if (step > 0) pattern_->add_taken(slots, std::min(step, full_steps_), rows);
  for (int64_t tail_step = full_steps_; tail_step < step; ++tail_step) {
    for_each_tail_group(tail_step, slots, [&](const Interleave& group, int64_t first, int64_t end) {
      group.add_counts(end, 1, rows);
      group.add_counts(first, -1, rows);
    });
  }
}

}  // namespace headrace
