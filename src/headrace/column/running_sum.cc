#include "headrace/column/running_sum.h"

#include <algorithm>

#include "headrace/base/hash.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "headrace/column/running_sum.cc"
#include <hwy/foreach_target.h>
// Must follow foreach_target.h.
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace headrace::HWY_NAMESPACE {
namespace {
namespace hn = hwy::HWY_NAMESPACE;

void add_stripes(RunningSum::State& state, const uint8_t* bytes, int64_t stripes) {
  // Hardware prefetchers stop at the end of each page.
  constexpr int64_t kPrefetchDistance = 2048;
  const hn::CappedTag<uint64_t, RunningSum::kLanes> words;
  const hn::Repartition<uint8_t, decltype(words)> raw;
  constexpr size_t kStep = hn::MaxLanes(words);
  constexpr size_t kVectors = RunningSum::kLanes / kStep;
  // NOLINTBEGIN(*-avoid-c-arrays): std::array drops a vector type's attributes.
  hn::Vec<decltype(words)> sums[kVectors];
  hn::Vec<decltype(words)> weighted[kVectors];
  // NOLINTEND(*-avoid-c-arrays)
  for (size_t i = 0; i < kVectors; ++i) {
    sums[i] = hn::LoadU(words, &state[i * kStep]);
    weighted[i] = hn::LoadU(words, &state[RunningSum::kLanes + i * kStep]);
  }
  for (; stripes > 0; --stripes, bytes += RunningSum::kStripe) {
    __builtin_prefetch(bytes + kPrefetchDistance);
    __builtin_prefetch(bytes + kPrefetchDistance + 64);
    HWY_UNROLL(8)
    for (size_t i = 0; i < kVectors; ++i) {
      sums[i] = hn::Add(sums[i], hn::BitCast(words, hn::LoadU(raw, bytes + i * kStep * sizeof(uint64_t))));
      weighted[i] = hn::Add(weighted[i], sums[i]);
    }
  }
  for (size_t i = 0; i < kVectors; ++i) {
    hn::StoreU(sums[i], words, &state[i * kStep]);
    hn::StoreU(weighted[i], words, &state[RunningSum::kLanes + i * kStep]);
  }
}

}  // namespace
}  // namespace headrace::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace headrace {
namespace {

HWY_EXPORT(add_stripes);

// Returns the partial stripe that is left.
Bytes add_whole_stripes(RunningSum::State& state, Bytes bytes) {
  const int64_t stripes = std::ssize(bytes) / RunningSum::kStripe;
  HWY_DYNAMIC_DISPATCH(add_stripes)(state, bytes.data(), stripes);
  return bytes.subspan(stripes * RunningSum::kStripe);
}

}  // namespace

void RunningSum::update(Bytes bytes) {
  constexpr size_t kMostPending = 1024;
  size_ += std::ssize(bytes);
  if (pending_.size() + bytes.size() > kMostPending + kStripe) {
    const size_t filling = round_up(std::ssize(pending_), kStripe) - pending_.size();
    pending_.insert(pending_.end(), bytes.data(), bytes.data() + filling);
    add_whole_stripes(state_, pending_);
    pending_.clear();
    bytes = add_whole_stripes(state_, bytes.subspan(filling));
  }
  pending_.insert(pending_.end(), bytes.begin(), bytes.end());
}

uint64_t RunningSum::value() const {
  State state = state_;
  const Bytes rest = add_whole_stripes(state, pending_);
  return hash_bytes(rest, hash_bytes({reinterpret_cast<const uint8_t*>(state.data()), sizeof state}, size_));
}

}  // namespace headrace
#endif
