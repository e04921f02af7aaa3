#include "headrace/text/search.h"

#include <bit>
#include <cstring>

#include "headrace/base/bytes.h"
#include "headrace/base/mask_bits.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "headrace/text/search.cc"
#include <hwy/foreach_target.h>
// Must follow foreach_target.h.
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace headrace::HWY_NAMESPACE {
namespace {
namespace hn = hwy::HWY_NAMESPACE;

size_t first_outside(Bytes text, size_t at, uint8_t low, uint8_t span) {
  const hn::ScalableTag<uint8_t> bytes;
  for (; at + hn::Lanes(bytes) <= text.size(); at += hn::Lanes(bytes)) {
    const auto outside = hn::Gt(hn::Sub(hn::LoadU(bytes, &text[at]), hn::Set(bytes, low)), hn::Set(bytes, span));
    if (!hn::AllFalse(bytes, outside)) return at + hn::FindKnownFirstTrue(bytes, outside);
  }
  while (at < text.size() && static_cast<uint8_t>(text[at] - low) <= span) ++at;
  return at;
}

size_t first_pair(Bytes text, size_t at, uint8_t first, uint8_t second) {
  const hn::ScalableTag<uint8_t> bytes;
  for (; at + hn::Lanes(bytes) < text.size(); at += hn::Lanes(bytes)) {
    const auto found = hn::And(hn::Eq(hn::LoadU(bytes, &text[at]), hn::Set(bytes, first)),
                               hn::Eq(hn::LoadU(bytes, &text[at + 1]), hn::Set(bytes, second)));
    if (!hn::AllFalse(bytes, found)) return at + hn::FindKnownFirstTrue(bytes, found);
  }
  for (; at + 1 < text.size(); ++at) {
    if (text[at] == first && text[at + 1] == second) return at;
  }
  return text.size();
}

template <class T>
HWY_INLINE size_t copy_rest(std::span<const T> values, T value, uint64_t follows_value, T* out) {
  size_t kept = 0;
  for (const T next : values) {
    const auto found = static_cast<uint64_t>(next == value);
    out[kept] = next;
    kept += 1 - (found & follows_value);
    follows_value = found;
  }
  return kept;
}

// Compressing bytes is slow before AVX-512, so the runs that are kept are copied, a whole block for each.
size_t without_repeated_bytes(Bytes text, uint8_t value, uint8_t* out) {
  constexpr size_t kBlock = 64;
  const hn::CappedTag<uint8_t, kBlock> bytes;
  size_t at = 0;
  size_t kept = 0;
  uint64_t follows_value = 0;
  for (; at + 2 * kBlock <= text.size(); at += kBlock) {
    uint64_t found = 0;
    for (size_t lane = 0; lane < kBlock; lane += hn::Lanes(bytes)) {
      found |= hn::BitsFromMask(bytes, hn::Eq(hn::LoadU(bytes, &text[at + lane]), hn::Set(bytes, value))) << lane;
    }
    for (uint64_t keep = ~(found & (found << 1 | follows_value)); keep != 0; keep &= keep + (keep & (0 - keep))) {
      const int start = std::countr_zero(keep);
      std::memcpy(out + kept, &text[at + start], kBlock);
      kept += std::countr_one(keep >> start);
    }
    follows_value = found >> (kBlock - 1);
  }
  return kept + copy_rest(text.subspan(at), value, follows_value, out + kept);
}

size_t without_repeated_numbers(std::span<int32_t> numbers, int32_t value) {
  const hn::ScalableTag<int32_t> lanes;
  size_t at = 0;
  size_t kept = 0;
  uint64_t follows_value = 0;
  for (; at + hn::Lanes(lanes) <= numbers.size(); at += hn::Lanes(lanes)) {
    const auto block = hn::LoadU(lanes, &numbers[at]);
    const uint64_t found = only_lanes(hn::BitsFromMask(lanes, hn::Eq(block, hn::Set(lanes, value))), hn::Lanes(lanes));
    const uint64_t keep = ~(found & (found << 1 | follows_value)) & ((uint64_t{1} << hn::Lanes(lanes)) - 1);
    // The store ends within the block, so nothing unread is lost.
    kept += hn::CompressBitsStore(block, reinterpret_cast<const uint8_t*>(&keep), lanes, &numbers[kept]);
    follows_value = found >> (hn::Lanes(lanes) - 1);
  }
  return kept + copy_rest<int32_t>(numbers.subspan(at), value, follows_value, numbers.data() + kept);
}

uint64_t members(const uint8_t* text, const uint8_t* rows) {
  const hn::CappedTag<uint8_t, 64> bytes;
  const auto columns = hn::Dup128VecFromValues(bytes, 1, 2, 4, 8, 16, 32, 64, 128, 1, 2, 4, 8, 16, 32, 64, 128);
  uint64_t found = 0;
  for (size_t at = 0; at < 64; at += hn::Lanes(bytes)) {
    const auto block = hn::LoadU(bytes, text + at);
    const auto low = hn::And(block, hn::Set(bytes, 15));
    const auto row = hn::IfThenElse(hn::TestBit(block, hn::Set(bytes, 0x80)),
                                    hn::TableLookupBytes(hn::LoadDup128(bytes, rows + 16), low),
                                    hn::TableLookupBytes(hn::LoadDup128(bytes, rows), low));
    found |= hn::BitsFromMask(bytes, hn::TestBit(row, hn::TableLookupBytes(columns, hn::ShiftRight<4>(block)))) << at;
  }
  return found;
}

}  // namespace
}  // namespace headrace::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace headrace {
namespace {

HWY_EXPORT(first_outside);
HWY_EXPORT(first_pair);
HWY_EXPORT(without_repeated_bytes);
HWY_EXPORT(without_repeated_numbers);
HWY_EXPORT(members);

}  // namespace

size_t find_outside(std::string_view text, size_t from, uint8_t low, uint8_t high) {
  return HWY_DYNAMIC_DISPATCH(first_outside)(as_bytes(text), from, low, high - low);
}

size_t find_pair(std::string_view text, size_t from, char first, char second) {
  return HWY_DYNAMIC_DISPATCH(first_pair)(as_bytes(text), from, first, second);
}

size_t drop_repeats(std::string_view text, char value, char* out) {
  return HWY_DYNAMIC_DISPATCH(without_repeated_bytes)(as_bytes(text), value, reinterpret_cast<uint8_t*>(out));
}

size_t drop_repeats(std::span<int32_t> numbers, int32_t value) {
  return HWY_DYNAMIC_DISPATCH(without_repeated_numbers)(numbers, value);
}

uint64_t ByteSet::find(std::string_view text, size_t from) const {
  const Bytes rest = as_bytes(text).subspan(from);
  if (rest.size() >= 64) return HWY_DYNAMIC_DISPATCH(members)(rest.data(), rows_.data());
  std::array<uint8_t, 64> padded{};
  copy_bytes(padded.data(), rest.data(), std::ssize(rest));
  return HWY_DYNAMIC_DISPATCH(members)(padded.data(), rows_.data()) & ((uint64_t{1} << rest.size()) - 1);
}

}  // namespace headrace
#endif
