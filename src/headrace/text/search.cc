#include "headrace/text/search.h"

#include "headrace/base/bytes.h"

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
HWY_EXPORT(members);

}  // namespace

size_t find_outside(std::string_view text, size_t from, uint8_t low, uint8_t high) {
  return HWY_DYNAMIC_DISPATCH(first_outside)(as_bytes(text), from, low, high - low);
}

size_t find_pair(std::string_view text, size_t from, char first, char second) {
  return HWY_DYNAMIC_DISPATCH(first_pair)(as_bytes(text), from, first, second);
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
