// A step is a ring of slots: each stream's quota, rounded down and interleaved, and then a few spare slots for the
// remainders. The ring turns by one lane a step, so that every lane meets every stream.
//
// The remainders lie end to end in a table of spare slots by steps. Each is shorter than a column, so no row of the
// table holds a stream twice. Steps visit the rows by a golden stride, which spreads each remainder over the epoch.
#include <algorithm>
#include <numeric>
#include <utility>

#include "headrace/base/bytes.h"
#include "headrace/order/fractions.h"
#include "headrace/order/interleave.h"
#include "headrace/order/pattern.h"

namespace headrace {
namespace {

/// The sum of (slope * i + offset) / divisor over i < count, modulo 2^64. It runs like Euclid's algorithm.
uint64_t floor_sum(uint64_t count, uint64_t divisor, uint64_t slope, uint64_t offset) {
  uint64_t sum = 0;
  while (count > 0) {
    sum += static_cast<uint64_t>(__uint128_t{count} * (count - 1) / 2) * (slope / divisor) + count * (offset / divisor);
    slope %= divisor;
    const __uint128_t top = __uint128_t{slope} * count + offset % divisor;
    count = static_cast<uint64_t>(top / divisor);
    offset = static_cast<uint64_t>(top % divisor);
    std::swap(slope, divisor);
  }
  return sum;
}

class StratifiedPattern final : public MixPattern {
 public:
  StratifiedPattern(const OrderSettings& settings, int64_t steps, std::span<const int64_t> rows)
      : slots_(settings.global_batch_size), lane_slots_(settings.lane_slots()), lanes_(settings.lanes), steps_(steps) {
    std::vector<int64_t> quotas;
    for (const int64_t count : rows) {
      quotas.push_back(count / steps);
      remainder_starts_.push_back(remainder_starts_.back() + count % steps);
    }
    quotas_ = Interleave(quotas);
    stride_ = golden_point(1, steps);
    while (std::gcd(stride_, steps) != 1) ++stride_;
  }

  void append_runs(int64_t step, Slots slots, std::vector<Run>& runs) const override {
    const int64_t turn = step % lanes_ * lane_slots_;
    for (int64_t slot = slots.begin; slot < slots.end; ++slot) {
      const int64_t place = slot + turn - (slot + turn < slots_ ? 0 : slots_);
      const int64_t spare = place - quotas_.size();
      append_run(runs, spare < 0 ? quotas_.stream_at(place) : owner_of(spare * steps_ + row_of(step)), 1);
    }
  }

  void add_taken(Slots lane, int64_t step, std::span<int64_t> rows) const override {
    add_quotas_before(lane.begin + step * lane_slots_, 1, rows);
    add_quotas_before(lane.begin, -1, rows);
    for (int64_t spare = 0; spare < slots_ - quotas_.size(); ++spare) {
      const int64_t first_visit = ((quotas_.size() + spare) / lane_slots_ - lane.begin / lane_slots_ + lanes_) % lanes_;
      if (first_visit >= step) continue;
      const int64_t visits = ceil_div(step - first_visit, lanes_);
      int64_t counted = 0;
      for (size_t stream = owner_of(spare * steps_); counted < visits; ++stream) {
        const int64_t end = std::min(remainder_starts_[stream + 1] - spare * steps_, steps_);
        const int64_t visits_before_end = count_visits_before(end, first_visit, visits);
        rows[stream] += visits_before_end - std::exchange(counted, visits_before_end);
      }
    }
  }

 private:
  int64_t row_of(int64_t step) const { return static_cast<int64_t>(wide(step) * wide(stride_) % wide(steps_)); }

  size_t owner_of(int64_t cell) const {
    return std::ranges::upper_bound(remainder_starts_, cell) - remainder_starts_.begin() - 1;
  }

  void add_quotas_before(int64_t place, int64_t sign, std::span<int64_t> rows) const {
    quotas_.add_counts(quotas_.size(), sign * (place / slots_), rows);
    quotas_.add_counts(std::min(place % slots_, quotas_.size()), sign, rows);
  }

  /// Of a lane's visits to a spare slot, those that land before this row of the table.
  int64_t count_visits_before(int64_t row, int64_t first_visit, int64_t visits) const {
    const auto sum_from = [&](int64_t offset) { return floor_sum(visits, steps_, row_of(lanes_), offset); };
    const int64_t first_row = row_of(first_visit);
    return visits - static_cast<int64_t>(sum_from(first_row + steps_ - row) - sum_from(first_row));
  }

  int64_t slots_;
  int64_t lane_slots_;
  int64_t lanes_;
  int64_t steps_;
  int64_t stride_ = 0;
  Interleave quotas_;
  std::vector<int64_t> remainder_starts_{0};
};

}  // namespace

std::unique_ptr<MixPattern> stratified_pattern(const OrderSettings& settings, int64_t steps,
                                               std::span<const int64_t> rows) {
  return std::make_unique<StratifiedPattern>(settings, steps, rows);
}

}  // namespace headrace
