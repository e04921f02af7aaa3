#include "headrace/format/parquet/kernels.h"

#include <algorithm>
#include <array>
#include <bit>

#include "headrace/column/gather.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "headrace/format/parquet/kernels.cc"
#include <hwy/foreach_target.h>
// Must follow foreach_target.h.
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace headrace::parquet::HWY_NAMESPACE {
namespace {
namespace hn = hwy::HWY_NAMESPACE;

// Eight values of `width` bits make a group of `width` bytes. Each half of a group is loaded into a 128-bit block,
// where a shuffle brings every value's four bytes into its lane and a shift drops the bits before it.
constexpr int64_t kGroup = 8;
constexpr int kWidestShuffled = 25;
constexpr int64_t kBytesSentAhead = 2 * kKiB;

struct GroupPlan {
  alignas(32) std::array<uint8_t, 4 * kGroup> bytes;
  alignas(32) std::array<uint32_t, kGroup> shifts;
};

constexpr auto kGroupPlans = [] {
  std::array<GroupPlan, kWidestShuffled + 1> plans{};
  for (int width = 0; width <= kWidestShuffled; ++width) {
    for (int lane = 0; lane < kGroup; ++lane) {
      const int bit = lane * width - (lane < 4 ? 0 : width / 2 * 8);
      plans[width].shifts[lane] = bit % 8;
      for (int byte = 0; byte < 4; ++byte) plans[width].bytes[4 * lane + byte] = static_cast<uint8_t>(bit / 8 + byte);
    }
  }
  return plans;
}();

void unpack_groups(const uint8_t* packed, int width, int64_t groups, uint32_t* out) {
  const GroupPlan& plan = kGroupPlans[width];
  const hn::CappedTag<uint32_t, kGroup> lanes;
  const hn::Repartition<uint8_t, decltype(lanes)> bytes;
  const hn::Full128<uint8_t> block;
  const auto mask = hn::Set(lanes, (1U << width) - 1);
  for (size_t lane = 0; lane < kGroup; lane += hn::Lanes(lanes)) {
    const auto shuffle = hn::Load(bytes, &plan.bytes[4 * lane]);
    const auto shifts = hn::Load(lanes, &plan.shifts[lane]);
    const uint8_t* from = packed;
    HWY_UNROLL(4)
    for (int64_t group = 0; group < groups; ++group, from += width) {
      // The processor does not look past the end of a mapped page itself.
      __builtin_prefetch(from + kBytesSentAhead);
#if HWY_MAX_BYTES >= 32
      const auto loaded = hn::Combine(bytes, hn::LoadU(block, from + width / 2), hn::LoadU(block, from));
#else
      const auto loaded = hn::LoadU(block, from + (lane == 0 ? 0 : width / 2));
#endif
      const auto values = hn::Shr(hn::BitCast(lanes, hn::TableLookupBytes(loaded, shuffle)), shifts);
      hn::StoreU(hn::And(values, mask), lanes, out + group * kGroup + lane);
    }
  }
}

void unpack_bits(Bytes packed, int width, int64_t first, int64_t count, uint32_t* out) {
  const int64_t end = first + count;
  const auto unpack_up_to = [&](int64_t stop) {
    for (; first < stop; ++first) *out++ = static_cast<uint32_t>(unpack_one(packed, width, first));
  };
  unpack_up_to(std::min(end, round_up(first, kGroup)));
  if (width == 0 || width > kWidestShuffled || first == end) {
    unpack_up_to(end);
    return;
  }
  constexpr int64_t kLongestLoad = 32;
  const Bytes rest = packed.subspan(first / kGroup * width);
  const int64_t groups = ceil_div(end - first, kGroup);
  const int64_t room = std::ssize(rest) - kLongestLoad;
  const int64_t in_place = groups * width <= room ? groups : std::max<int64_t>(room, 0) / width;
  unpack_groups(rest.data(), width, in_place, out);
  if (in_place == groups) return;
  // The last loads would run past the input, and a small page has few others.
  std::array<uint8_t, 3 * kLongestLoad> padded{};
  std::ranges::copy(rest.subspan(in_place * width), padded.begin());
  unpack_groups(padded.data(), width, groups - in_place, out + in_place * kGroup);
}

uint32_t largest_of(std::span<const uint32_t> values) {
  const hn::ScalableTag<uint32_t> lanes;
  auto largest = hn::Zero(lanes);
  size_t done = 0;
  HWY_UNROLL(4)
  for (; done + hn::Lanes(lanes) <= values.size(); done += hn::Lanes(lanes)) {
    largest = hn::Max(largest, hn::LoadU(lanes, &values[done]));
  }
  return hn::ReduceMax(lanes, hn::Max(largest, hn::LoadN(lanes, values.data() + done, values.size() - done)));
}

bool are_consecutive(std::span<const uint32_t> indices) {
  if (indices.back() - indices.front() != indices.size() - 1) return false;
  const hn::ScalableTag<uint32_t> lanes;
  const auto step = hn::Set(lanes, static_cast<uint32_t>(hn::Lanes(lanes)));
  auto expected = hn::Iota(lanes, indices.front());
  auto difference = hn::Zero(lanes);
  size_t done = 0;
  HWY_UNROLL(4)
  for (; done + hn::Lanes(lanes) <= indices.size(); done += hn::Lanes(lanes), expected = hn::Add(expected, step)) {
    difference = hn::Or(difference, hn::Xor(hn::LoadU(lanes, &indices[done]), expected));
  }
  for (; done < indices.size(); ++done) {
    if (indices[done] != indices.front() + done) return false;
  }
  return hn::AllTrue(lanes, hn::Eq(difference, hn::Zero(lanes)));
}

// Writers number values as they first meet them, so where values rarely repeat the indices count up, and a copy will
// do.
bool look_up(Bytes dictionary, int64_t width, std::span<const uint32_t> indices, uint8_t* out) {
  const int64_t size = std::ssize(indices) * width;
  if (size == 0) return true;
  if (are_consecutive(indices)) {
    if (!ByteRange{indices.front() * width, size}.fits(std::ssize(dictionary))) return false;
    std::memcpy(out, &dictionary[indices.front() * width], size);
    return true;
  }
  if (largest_of(indices) * width >= std::ssize(dictionary)) return false;
  gather_fixed(dictionary.data(), width, indices, out);
  return true;
}

// A byte shuffle looks in 16 entries, and gives zero for an index with its top bit set. Counting the index down by 16
// for each row of the table keeps it live in its own row and those before, so the rows hold differences that add up.
// Each half of the table takes a pass of its own, since only 128 indices are free of the top bit.
bool translate_bytes(Bytes dictionary, std::span<uint8_t> bytes) {
  constexpr size_t kRow = 16;
  constexpr size_t kHalf = 128;
  const size_t size = std::min(dictionary.size(), 2 * kHalf);
  if (size < 2 * kHalf) {
    uint8_t largest = 0;
    for (const uint8_t index : bytes) largest = std::max(largest, index);
    if (largest >= size) return bytes.empty();
  }
  std::array<uint8_t, 2 * kHalf> entries{};
  std::memcpy(entries.data(), dictionary.data(), size);
  alignas(kRow) std::array<uint8_t, 2 * kHalf> table = entries;
  for (const size_t half : {size_t{0}, kHalf}) {
    for (size_t i = kRow; i < kHalf; ++i) table[half + i] ^= entries[half + i - kRow];
  }

  const hn::CappedTag<uint8_t, 64> lanes;
  const hn::RebindToSigned<decltype(lanes)> signs;
  const auto look_in_half = [&](size_t half, auto indices) HWY_ATTR {
    auto found = hn::Zero(lanes);
    for (size_t row = half; row < half + kHalf; row += kRow) {
      found = hn::Xor(found, hn::TableLookupBytesOr0(hn::LoadDup128(lanes, &table[row]), hn::BitCast(lanes, indices)));
      indices = hn::SaturatedSub(indices, hn::Set(signs, kRow));
    }
    return found;
  };
  for (size_t done = 0; done < bytes.size(); done += hn::Lanes(lanes)) {
    const auto indices = hn::BitCast(signs, hn::LoadU(lanes, bytes.data() + done));
    auto found = look_in_half(0, indices);
    if (size > kHalf) found = hn::Xor(found, look_in_half(kHalf, hn::Xor(indices, hn::Set(signs, INT8_MIN))));
    hn::StoreU(found, lanes, bytes.data() + done);
  }
  return true;
}

// Written as plain loops, which the compiler turns into each target's packs and unpacks.
template <class Narrow>
void narrow_to(const uint8_t* __restrict values, int64_t count, Narrow* __restrict out) {
  for (int64_t i = 0; i < count; ++i) out[i] = static_cast<Narrow>(load<uint32_t>(values + 4 * i));
}

void narrow(const uint8_t* values, int64_t count, int64_t width, uint8_t* out) {
  if (width == 1) {
    narrow_to(values, count, out);
  } else {
    narrow_to(values, count, reinterpret_cast<uint16_t*>(out));
  }
}

template <int64_t Width>
void interleave(const uint8_t* __restrict streams, int64_t stride, int64_t count, uint8_t* __restrict out) {
  for (int64_t i = 0; i < count; ++i) {
    for (int64_t k = 0; k < Width; ++k) out[i * Width + k] = streams[k * stride + i];
  }
}

void interleave_streams(const uint8_t* streams, int64_t stride, int64_t width, int64_t count, uint8_t* out) {
  switch (width) {
    case 2: interleave<2>(streams, stride, count, out); break;
    case 4: interleave<4>(streams, stride, count, out); break;
    case 8: interleave<8>(streams, stride, count, out); break;
    default:
      for (int64_t k = 0; k < width; ++k) {
        for (int64_t i = 0; i < count; ++i) out[i * width + k] = streams[k * stride + i];
      }
  }
}

int64_t find_levels_at_most(std::span<const uint8_t> levels, uint8_t limit, uint32_t* positions) {
  const hn::CappedTag<uint8_t, 64> lanes;
  const auto limits = hn::Set(lanes, limit);
  uint32_t* out = positions;
  size_t done = 0;
  for (; done + hn::Lanes(lanes) <= levels.size(); done += hn::Lanes(lanes)) {
    const auto loaded = hn::LoadU(lanes, &levels[done]);
    for (uint64_t hits = hn::BitsFromMask(lanes, hn::Eq(hn::Min(loaded, limits), loaded)); hits != 0;
         hits &= hits - 1) {
      *out++ = static_cast<uint32_t>(done + std::countr_zero(hits));
    }
  }
  for (; done < levels.size(); ++done) {
    if (levels[done] <= limit) *out++ = static_cast<uint32_t>(done);
  }
  return out - positions;
}

}  // namespace
}  // namespace headrace::parquet::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace headrace::parquet {

HWY_EXPORT(unpack_bits);
HWY_EXPORT(look_up);
HWY_EXPORT(translate_bytes);
HWY_EXPORT(largest_of);
HWY_EXPORT(narrow);
HWY_EXPORT(interleave_streams);
HWY_EXPORT(find_levels_at_most);

uint64_t unpack_one(Bytes packed, int width, int64_t index) {
  const int64_t bit = index * width;
  const Bytes rest = packed.subspan(bit / 8);
  __uint128_t window = 0;
  if (rest.size() >= sizeof window) {
    window = load<__uint128_t>(rest.data());
  } else {
    copy_bytes(reinterpret_cast<uint8_t*>(&window), rest.data(), std::ssize(rest));
  }
  return static_cast<uint64_t>(window >> (bit % 8)) & (width == 64 ? UINT64_MAX : (uint64_t{1} << width) - 1);
}

void unpack_bits(Bytes packed, int width, int64_t first, int64_t count, uint32_t* out) {
  HWY_DYNAMIC_DISPATCH(unpack_bits)(packed, width, first, count, out);
}

bool look_up(Bytes dictionary, int64_t width, std::span<const uint32_t> indices, uint8_t* out) {
  return HWY_DYNAMIC_DISPATCH(look_up)(dictionary, width, indices, out);
}

bool translate_bytes(Bytes dictionary, std::span<uint8_t> bytes) {
  return HWY_DYNAMIC_DISPATCH(translate_bytes)(dictionary, bytes);
}

uint32_t largest_of(std::span<const uint32_t> values) { return HWY_DYNAMIC_DISPATCH(largest_of)(values); }

void narrow(const uint8_t* values, int64_t count, int64_t width, uint8_t* out) {
  HWY_DYNAMIC_DISPATCH(narrow)(values, count, width, out);
}

void interleave_streams(const uint8_t* streams, int64_t stride, int64_t width, int64_t count, uint8_t* out) {
  HWY_DYNAMIC_DISPATCH(interleave_streams)(streams, stride, width, count, out);
}

int64_t find_levels_at_most(std::span<const uint8_t> levels, uint8_t limit, uint32_t* positions) {
  return HWY_DYNAMIC_DISPATCH(find_levels_at_most)(levels, limit, positions);
}

}  // namespace headrace::parquet
#endif
