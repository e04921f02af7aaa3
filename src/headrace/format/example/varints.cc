// Token ids take one, two or three bytes at random, so a branch on each byte would be mispredicted for most values.
// Instead a mask gives the ends of all the values in 64 bytes, and their bits are then squeezed together in vectors.
#include "headrace/format/example/varints.h"

#include <bit>

#include "headrace/base/byte_cursor.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "headrace/format/example/varints.cc"
#include <hwy/foreach_target.h>
// Must follow foreach_target.h.
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace headrace::example::HWY_NAMESPACE {
namespace {
namespace hn = hwy::HWY_NAMESPACE;

constexpr int64_t kWindow = 64;

/// A bit for each byte that another of the same value follows.
uint64_t continuations(const uint8_t* window) {
  const hn::CappedTag<int8_t, kWindow> tag;
  uint64_t mask = 0;
  for (size_t at = 0; at < kWindow; at += hn::Lanes(tag)) {
    mask |= hn::BitsFromMask(tag, hn::IsNegative(hn::LoadU(tag, reinterpret_cast<const int8_t*>(window + at)))) << at;
  }
  return mask;
}

/// Each word starts with a value of at most 8 bytes, and becomes that value. It may write a vector past the last.
void squeeze(uint64_t* words, int64_t count) {
  const hn::ScalableTag<uint64_t> tag;
  const auto bits = [&](uint64_t pattern) HWY_ATTR { return hn::Set(tag, pattern); };
  for (int64_t at = 0; at < count; at += static_cast<int64_t>(hn::Lanes(tag))) {
    auto word = hn::LoadU(tag, words + at);
    const auto ends = hn::AndNot(word, bits(0x8080808080808080));
    word = hn::And(word, hn::Xor(ends, hn::Sub(ends, bits(1))));
    word = hn::OrAnd(hn::And(word, bits(0x007f007f007f007f)), hn::ShiftRight<1>(word), bits(0x3f803f803f803f80));
    word = hn::OrAnd(hn::And(word, bits(0x00003fff00003fff)), hn::ShiftRight<2>(word), bits(0x0fffc0000fffc000));
    word = hn::OrAnd(hn::And(word, bits(0x000000000fffffff)), hn::ShiftRight<4>(word), bits(0x00fffffff0000000));
    hn::StoreU(word, tag, words + at);
  }
}

int64_t decode(Bytes packed, uint64_t* values) {
  int64_t count = 0;
  int64_t squeezed = 0;
  for (ByteCursor cursor(packed); cursor.remaining() > 0;) {
    const uint8_t* window = cursor.position();
    const uint64_t within = ~uint64_t{0} >> (kWindow - std::min(cursor.remaining(), kWindow));
    const uint64_t continued = continuations(window) & within;
    uint64_t eight_in_a_row = continued & continued >> 1;
    eight_in_a_row &= eight_in_a_row >> 2;
    eight_in_a_row &= eight_in_a_row >> 4;
    uint64_t ends = ~continued & within;
    if (eight_in_a_row != 0 || ends == 0) {
      // Negative numbers and hashes.
      squeeze(values + squeezed, count - squeezed);
      while (cursor.remaining() > 0 && cursor.position() - window < kWindow) values[count++] = cursor.varint();
      squeezed = count;
      continue;
    }
    int start = 0;
    for (; ends != 0; ends &= ends - 1) {
      values[count++] = load<uint64_t>(window + start);
      start = std::countr_zero(ends) + 1;
    }
    cursor.take(start);
  }
  squeeze(values + squeezed, count - squeezed);
  return count;
}

}  // namespace
}  // namespace headrace::example::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace headrace::example {
namespace {
HWY_EXPORT(decode);
}  // namespace

int64_t decode_varints(Bytes packed, uint64_t* values) { return HWY_DYNAMIC_DISPATCH(decode)(packed, values); }

}  // namespace headrace::example
#endif
