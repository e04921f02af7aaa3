#include "headrace/order/share.h"

#include <algorithm>
#include <ranges>

#include "headrace/base/random.h"
#include "headrace/order/fractions.h"

namespace headrace {

Share::Share(const OrderSettings& settings, int64_t epoch, int64_t lane, size_t stream, int64_t rows, int64_t wanted,
             Rows taken)
    : key_(Random{settings.seed, stream, static_cast<uint64_t>(lane)}.next()),
      is_shuffled_(settings.shuffle != Shuffle::None),
      epoch_(epoch),
      size_(taken.count) {
  const int64_t even_start = part_start(lane, settings.lanes, rows);
  even_stretch_ = {even_start, std::max<int64_t>(part_start(lane + 1, settings.lanes, rows) - even_start, 1)};
  if (wanted == 0) return;

  // An epoch that wants more rows than there are deals its copies evenly among them.
  const auto border_at = [&](int64_t copy) -> Border {
    if (wanted <= rows || copy == wanted) return {part_start(copy, wanted, rows), 0};
    const int64_t row = part_of(copy, rows, wanted);
    return {row, copy - part_start(row, rows, wanted)};
  };
  whole_passes_ = wanted / rows;
  begin_ = border_at(taken.first);
  end_ = border_at(taken.end());
}

Rows Share::stretch() const {
  return {begin_.row, size_ == 0 ? 0 : end_.row + std::min<int64_t>(end_.copies, 1) - begin_.row};
}

uint64_t Share::key_of(int64_t epoch, int64_t pass) const {
  return Random{key_, static_cast<uint64_t>(epoch), static_cast<uint64_t>(pass)}.next();
}

int64_t Share::rows_before_pass(int64_t pass) const {
  return pass * (end_.row - begin_.row) + std::min(pass, end_.copies) - std::min(pass, begin_.copies);
}

Pass Share::whole_pass_at(int64_t position) const {
  const int64_t pass = *std::ranges::upper_bound(std::views::iota(int64_t{0}, whole_passes_), position, {},
                                                 [this](int64_t index) { return rows_before_pass(index + 1); });
  const int64_t rows = rows_before_pass(pass + 1) - rows_before_pass(pass);
  const int64_t place = position - rows_before_pass(pass);
  return {{begin_.row + static_cast<int64_t>(pass < begin_.copies), rows}, key_of(epoch_, pass), {place, rows - place}};
}

Pass Share::pass_at(int64_t position) const {
  const int64_t whole_rows = rows_before_pass(whole_passes_);
  if (position < whole_rows) return whole_pass_at(position);

  const Rows stretch = end_.row > begin_.row ? Rows{begin_.row, end_.row - begin_.row} : even_stretch_;
  const int64_t lap = (position - whole_rows) / stretch.count;
  const int64_t done = (position - whole_rows) % stretch.count;
  if (lap > 0) return {stretch, key_of(epoch_, whole_passes_ + lap), {done, stretch.count - done}};

  // Epochs take turns through one order for as long as it lasts, so that a sample brings rows not seen before.
  const int64_t sample_rows = size_ - whole_rows;
  const int64_t turns = is_shuffled_ && sample_rows > 0 ? stretch.count / sample_rows : 1;
  const int64_t turn = epoch_ % turns;
  const int64_t place = (turn * sample_rows + done) % stretch.count;
  return {stretch, key_of(epoch_ - turn, whole_passes_), {place, stretch.count - std::max(place, done)}};
}

}  // namespace headrace
