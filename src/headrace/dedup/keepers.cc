#include "headrace/dedup/keepers.h"

#include <algorithm>
#include <utility>

#include "headrace/base/hash.h"
#include "headrace/dedup/kernels.h"

namespace headrace::dedup {
namespace {

size_t fitting_keepers(const SignatureSettings& settings, int64_t memory) {
  constexpr int64_t kMostSlots = int64_t{1} << 30;
  // A keeper's sketch, its cluster and its slots, each while its vector is growing.
  const int64_t lists = settings.band_count() + 1;
  const int64_t keeper_bytes = 3 * (int64_t{settings.sketch_bytes()} + 32) + lists * 48;
  return std::max<size_t>(std::min(memory / keeper_bytes, kMostSlots / lists), Keepers::kUnindexed);
}

}  // namespace

Keepers::Keepers(const SignatureSettings& settings, int64_t memory)
    : bands_(settings.band_count()),
      band_bytes_(settings.band_bytes()),
      sketch_bytes_(settings.sketch_bytes()),
      capacity_(fitting_keepers(settings, memory)) {}

void Keepers::start(bool is_first_generation) {
  unindexed_ = is_first_generation ? kUnindexed : 0;
  count_ = 0;
  sketches_.clear();
  slots_.clear();
  used_slots_ = 0;
}

uint32_t Keepers::tag_of(const uint8_t* sketch, size_t list) const {
  const Bytes bytes = list < bands_ ? Bytes(sketch + list * band_bytes_, band_bytes_) : Bytes(sketch, sketch_bytes_);
  return static_cast<uint32_t>(hash_bytes(bytes, list));
}

std::optional<Keepers::Match> Keepers::find(const uint8_t* sketch, int least_equal_bytes, std::span<uint8_t> places) {
  std::optional<Match> first;
  const auto compare = [&](size_t keeper) {
    if (first && first->keeper <= keeper) return;
    const int equal_bytes = count_equal_bytes(sketch, sketch_of(keeper).data(), sketch_bytes_);
    if (equal_bytes >= least_equal_bytes) first = Match{keeper, equal_bytes};
  };
  for (size_t keeper = 0; keeper < std::min(count_, unindexed_) && !first; ++keeper) compare(keeper);
  if (first || slots_.empty()) return first;

  const size_t mask = slots_.size() - 1;
  for (size_t list = 0; list <= bands_; ++list) {
    const uint32_t tag = tag_of(sketch, list);
    for (size_t index = tag & mask; slots_[index].keeper != 0; index = (index + 1) & mask) {
      if (slots_[index].tag != tag) continue;
      compare(slots_[index].keeper - 1);
      if (list < bands_ && places[list] > 0) --places[list];
    }
  }
  return first;
}

void Keepers::add(const uint8_t* sketch, std::span<const uint8_t> places) {
  sketches_.insert(sketches_.end(), sketch, sketch + sketch_bytes_);
  if (++count_ <= unindexed_) return;
  for (size_t list = 0; list <= bands_; ++list) {
    if (list < bands_ && places[list] == 0) continue;
    if (2 * ++used_slots_ > slots_.size()) {
      for (const Slot slot : std::exchange(slots_, std::vector<Slot>(std::max<size_t>(2 * slots_.size(), 256)))) {
        if (slot.keeper != 0) insert(slot);
      }
    }
    insert({tag_of(sketch, list), static_cast<uint32_t>(count_)});
  }
}

void Keepers::insert(Slot slot) {
  const size_t mask = slots_.size() - 1;
  size_t index = slot.tag & mask;
  while (slots_[index].keeper != 0) index = (index + 1) & mask;
  slots_[index] = slot;
}

}  // namespace headrace::dedup
