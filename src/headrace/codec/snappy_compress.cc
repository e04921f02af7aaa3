// The usual compressor asks at each byte whether a match starts there, and in text the CPU cannot guess the answer.
// This one looks up a window of positions without a branch, and then walks the bits of those that matched.
// snappy.cc describes the elements.
#include "headrace/codec/snappy_compress.h"

#include <algorithm>
#include <array>
#include <bit>

#include "headrace/base/byte_writing.h"
#include "headrace/base/mask_bits.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "headrace/codec/snappy_compress.cc"
#include <hwy/foreach_target.h>
// Must follow foreach_target.h.
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace headrace::snappy::HWY_NAMESPACE {
namespace {
namespace hn = hwy::HWY_NAMESPACE;

constexpr int64_t kWindow = 64;
// Bytes that are compared, or moved, at once.
constexpr int64_t kStep = 16;
constexpr int64_t kLookUpsAtOnce = 8;
constexpr int64_t kShortLiteral = 32;
constexpr int64_t kShortestCopy = 4;
constexpr int64_t kLongestCopy = 64;
constexpr int64_t kSearchedPerSavedByte = 32;
constexpr int kMostSlotBits = 14;
// A slot holds the low bits of a position, and above them more bits of its hash.
constexpr int kPositionBits = 20;
constexpr uint32_t kFarthest = 65535;

uint8_t* write_literal(const uint8_t* from, int64_t size, uint8_t* out) {
  if (size == 0) return out;
  const auto last = static_cast<uint32_t>(size - 1);
  const int size_bytes = last < 60 ? 0 : static_cast<int>(std::bit_width(last) + 7) / 8;
  *out++ = (size_bytes == 0 ? last : 59 + size_bytes) << 2;
  store(out, last);
  std::memcpy(out + size_bytes, from, size);
  return out + size_bytes + size;
}

/// It takes two bytes if the copy is short and near, and otherwise three.
HWY_INLINE uint8_t* write_copy(uint32_t size, uint32_t distance, uint8_t* out) {
  const uint32_t is_near = ((size - 12) & (distance - 2048)) >> 31;
  const uint32_t far_tag = (size << 2) - 2;
  const uint32_t to_near_tag = (distance >> 8 << 5) - 13;
  store(out, (distance << 8) + far_tag + (to_near_tag & (0 - is_near)));
  return out + 3 - is_near;
}

HWY_INLINE int64_t count_equal(const uint8_t* left, const uint8_t* right) {
  const hn::Full128<uint8_t> step;
  const auto is_equal = hn::Eq(hn::LoadU(step, left), hn::LoadU(step, right));
  return std::countr_one(only_lanes(hn::BitsFromMask(step, is_equal), hn::Lanes(step)));
}

/// Remembers where each five bytes were last seen.
class Finder {
 public:
  // NOLINTNEXTLINE(*-member-init): a small input uses few slots.
  explicit Finder(int64_t size)
      : slot_bits_(std::clamp(static_cast<int>(std::bit_width(static_cast<uint64_t>(size))), 8, kMostSlotBits)) {
    std::fill_n(slots_.begin(), 1 << slot_bits_, 0);
  }

  HWY_INLINE void hash(const uint8_t* window, uint32_t position) {
    const hn::CappedTag<uint8_t, 32> bytes;
    const size_t lanes = hn::Lanes(kWords);
    const auto position_mask = hn::Set(kWords, (1U << kPositionBits) - 1);
    // Lane n takes the four bytes from n on.
    const auto picks = hn::MulAdd(hn::Iota(kWords, 0), hn::Set(kWords, 0x01010101), hn::Set(kWords, 0x03020100));
    const auto spread = hn::BitCast(bytes, picks);
    for (size_t i = 0; i < kWindow; i += lanes) {
      const auto words_at = [&](size_t start) HWY_ATTR {
        return hn::BitCast(kWords, hn::TableLookupBytes(hn::LoadDup128(bytes, window + start), spread));
      };
      const auto fifth = hn::Mul(words_at(i + 1), hn::Set(kWords, 0x85ebca77));
      const auto hash = hn::MulAdd(words_at(i), hn::Set(kWords, 0x9e3779b1), fifth);
      hn::Store(hn::ShiftRightSame(hash, 32 - slot_bits_), kWords, &places_[i]);
      const auto check = hn::ShiftLeft<kMostSlotBits>(hash);
      hn::Store(hn::BitwiseIfThenElse(position_mask, hn::Iota(kWords, position + i), check), kWords, &entries_[i]);
    }
  }

  /// Looks up kLookUpsAtOnce positions of the window that was hashed.
  HWY_INLINE void look_up(int64_t first) {
    HWY_UNROLL(8)
    for (int64_t i = 0; i < kLookUpsAtOnce; ++i) {
      earlier_[first + i] = std::exchange(slots_[places_[first + i]], entries_[first + i]);
    }
  }

  /// A bit for each position of the window whose bytes were probably seen before, at its `distance`.
  HWY_INLINE uint64_t find() {
    uint64_t found = 0;
    for (size_t i = 0; i < kWindow; i += hn::Lanes(kWords)) {
      const auto distance = hn::Sub(hn::Load(kWords, &entries_[i]), hn::Load(kWords, &earlier_[i]));
      hn::Store(distance, kWords, &distances_[i]);
      const auto is_near = hn::Lt(hn::Sub(distance, hn::Set(kWords, 1)), hn::Set(kWords, kFarthest));
      found |= only_lanes(hn::BitsFromMask(kWords, is_near), hn::Lanes(kWords)) << i;
    }
    return found;
  }

  /// It does not reach before the start of the input.
  uint32_t distance(int64_t index) const { return distances_[index]; }

 private:
  static constexpr hn::CappedTag<uint32_t, 8> kWords{};

  int slot_bits_;
  HWY_ALIGN std::array<uint32_t, kWindow> places_;
  HWY_ALIGN std::array<uint32_t, kWindow> entries_;
  HWY_ALIGN std::array<uint32_t, kWindow> earlier_;
  HWY_ALIGN std::array<uint32_t, kWindow> distances_;
  std::array<uint32_t, 1 << kMostSlotBits> slots_;
};

/// It may stop up to kStep bytes short of `end`.
HWY_INLINE int64_t match_size(const uint8_t* at, const uint8_t* end, uint32_t distance) {
  int64_t size = 0;
  while (end - at >= size + kStep) {
    const int64_t equal = count_equal(at + size, at + size - distance);
    if (equal < kStep) return size + equal;
    size += kStep;
  }
  return size;
}

HWY_INLINE uint8_t* write_copies(int64_t size, uint32_t distance, uint8_t* out) {
  for (; size >= kLongestCopy + kShortestCopy; size -= kLongestCopy) out = write_copy(kLongestCopy, distance, out);
  if (size <= kLongestCopy) return write_copy(size, distance, out);
  return write_copy(kShortestCopy, distance, write_copy(size - kShortestCopy, distance, out));
}

/// How much of the input is written, and where the output ends.
struct Progress {
  const uint8_t* done;
  uint8_t* out;
};

/// Takes the first match that `found` has, then the first after its end, and so on. Each must wait for the size of the
/// last, so the next window is looked up meanwhile.
HWY_INLINE Progress write_matches(Finder& finder, uint64_t found, Bytes rest, Progress progress) {
  auto [done, out] = progress;
  const uint8_t* const window = rest.data();
  if (done > window) found &= done - window < kWindow ? UINT64_MAX << (done - window) : 0;
  int64_t looked_up = 0;
  while (found != 0) {
    const int64_t index = std::countr_zero(found);
    const uint8_t* const at = window + index;
    const uint32_t distance = finder.distance(index);
    int64_t size = count_equal(at, at - distance);
    if (looked_up < kWindow) finder.look_up(std::exchange(looked_up, looked_up + kLookUpsAtOnce));
    if (size < kShortestCopy) [[unlikely]] {
      found &= found - 1;
      continue;
    }
    if (const int64_t literal = at - done; literal <= kShortLiteral) [[likely]] {
      *out = (literal - 1) << 2;
      std::memcpy(out + 1, done, kShortLiteral);
      out += literal + static_cast<int64_t>(literal != 0);
    } else {
      out = write_literal(done, literal, out);
    }
    if (size < kStep) [[likely]] {
      out = write_copy(size, distance, out);
      found &= UINT64_MAX << index << size;
    } else {
      size = match_size(at, window + rest.size(), distance);
      out = write_copies(size, distance, out);
      found &= size < kWindow ? UINT64_MAX << index << size : 0;
    }
    done = at + size;
  }
  for (; looked_up < kWindow; looked_up += kLookUpsAtOnce) finder.look_up(looked_up);
  return {done, out};
}

uint8_t* write_elements(Bytes input, uint8_t* out) {
  Finder finder(std::ssize(input));
  Progress progress{input.data(), out};
  // The bytes searched of late that savings have not paid for. The more there are, the more is passed over.
  int64_t unpaid = 0;
  const int64_t last_window = std::ssize(input) - kWindow - kShortLiteral;
  // The matches of a window are written one turn after it is hashed.
  int64_t window = 0;
  uint64_t found = 0;
  for (int64_t next = 0; window <= last_window;) {
    const int64_t hashed = std::min(next, last_window);
    finder.hash(&input[hashed], hashed);
    const Progress after = write_matches(finder, found, input.subspan(window), progress);
    const int64_t saved = (after.done - progress.done) - (after.out - progress.out);
    unpaid = std::max<int64_t>(0, unpaid + kWindow - kSearchedPerSavedByte * saved);
    progress = after;
    found = finder.find();
    window = std::exchange(next, next + kWindow);
    if (unpaid >= 4 * kWindow || progress.done - input.data() > next + kStep) {
      next = std::max(next + unpaid / (4 * kWindow) * kStep, progress.done - input.data() - kStep);
    }
  }
  return write_literal(progress.done, input.data() + input.size() - progress.done, progress.out);
}

uint8_t* write_shortest(Bytes input, uint8_t* out) {
  uint8_t* end = write_elements(input, out);
  const int64_t size = std::ssize(input);
  return end - out < size - size / 64 ? end : write_literal(input.data(), size, out);
}

}  // namespace
}  // namespace headrace::snappy::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace headrace::snappy {
namespace {

HWY_EXPORT(write_shortest);

}  // namespace

Buffer compress(Bytes input, BufferPool& pool) {
  // A copy saves at least a byte, and the tag of the literal before it takes more only once in 60 bytes.
  Buffer output = pool.allocate(std::ssize(input) + std::ssize(input) / 32 + 2 * kMaxVarintBytes);
  output.shrink(HWY_DYNAMIC_DISPATCH(write_shortest)(input, write_varint(output.data(), input.size())) - output.data());
  return output;
}

}  // namespace headrace::snappy
#endif
