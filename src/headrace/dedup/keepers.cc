#include "headrace/dedup/keepers.h"

#include <algorithm>
#include <utility>

#include "headrace/base/hash.h"
#include "headrace/dedup/kernels.h"

namespace headrace::dedup {
namespace {

/// The table is at most two thirds full.
constexpr size_t slots_for(size_t entries) { return entries + entries / 2 + 1; }
/// It grows by so much that the old one, which is held meanwhile, hardly counts.
constexpr size_t kGrowth = 8;

size_t fitting_keepers(const SignatureSettings& settings, int64_t memory) {
  constexpr int64_t kMostEntries = int64_t{1} << 30;
  // What the caller keeps for each, and what each of its entries takes of the table.
  constexpr int64_t kClusterBytes = 64;
  constexpr int64_t kEntryBytes = 14;
  const int64_t lists = settings.band_count() + 1;
  const int64_t keeper_bytes = settings.sketch_bytes() + kClusterBytes + lists * kEntryBytes;
  return std::max<int64_t>(std::min(memory / keeper_bytes, kMostEntries / lists), Keepers::kUnindexed);
}

}  // namespace

Keepers::Keepers(const SignatureSettings& settings, int64_t memory)
    : bands_(settings.band_count()),
      band_bytes_(settings.band_bytes()),
      sketch_bytes_(settings.sketch_bytes()),
      capacity_(fitting_keepers(settings, memory)),
      tags_(bands_ + 1) {}

void Keepers::start(bool is_first_generation) {
  unindexed_ = is_first_generation ? kUnindexed : 0;
  count_ = 0;
  sketches_.clear();
  slots_ = std::vector<Slot>();
  used_slots_ = 0;
}

void Keepers::find_tags(const uint8_t* sketch) {
  for (size_t list = 0; list <= bands_; ++list) {
    const Bytes bytes = list < bands_ ? Bytes(sketch + list * band_bytes_, band_bytes_) : Bytes(sketch, sketch_bytes_);
    tags_[list] = static_cast<uint32_t>(hash_bytes(bytes, list));
    __builtin_prefetch(slots_.data() + first_slot(tags_[list]));
  }
}

std::optional<Keepers::Match> Keepers::find(const uint8_t* sketch, int least_equal_bytes, std::span<uint8_t> places) {
  std::optional<Match> first;
  const auto compare = [&](size_t keeper) {
    if (first && first->keeper <= keeper) return;
    const int equal_bytes = count_equal_bytes(sketch, sketch_of(keeper).data(), sketch_bytes_);
    if (equal_bytes >= least_equal_bytes) first = Match{keeper, equal_bytes};
  };
  for (size_t keeper = 0; keeper < std::min(count_, unindexed_) && !first; ++keeper) compare(keeper);
  if (first || count_ < unindexed_) return first;

  find_tags(sketch);
  for (size_t list = 0; list <= bands_ && !slots_.empty(); ++list) {
    for (size_t index = first_slot(tags_[list]); slots_[index].keeper != 0; index = next_slot(index)) {
      if (slots_[index].tag != tags_[list]) continue;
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
    if (slots_for(++used_slots_) > slots_.size()) grow();
    insert({tags_[list], static_cast<uint32_t>(count_)});
  }
}

void Keepers::grow() {
  constexpr size_t kFewestSlots = 256;
  size_t size = slots_for(capacity_ * (bands_ + 1));
  while (size / kGrowth > std::max(slots_for(used_slots_), kFewestSlots)) size /= kGrowth;
  sketches_.reserve(std::min(kUnindexed + size / bands_, capacity_) * sketch_bytes_);
  for (const Slot slot : std::exchange(slots_, std::vector<Slot>(size))) {
    if (slot.keeper != 0) insert(slot);
  }
}

void Keepers::insert(Slot slot) {
  size_t index = first_slot(slot.tag);
  while (slots_[index].keeper != 0) index = next_slot(index);
  slots_[index] = slot;
}

}  // namespace headrace::dedup
