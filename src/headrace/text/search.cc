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

}  // namespace
}  // namespace headrace::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace headrace {
namespace {

HWY_EXPORT(first_outside);
HWY_EXPORT(first_pair);

}  // namespace

size_t find_outside(std::string_view text, size_t from, uint8_t low, uint8_t high) {
  return HWY_DYNAMIC_DISPATCH(first_outside)(as_bytes(text), from, low, high - low);
}

size_t find_pair(std::string_view text, size_t from, char first, char second) {
  return HWY_DYNAMIC_DISPATCH(first_pair)(as_bytes(text), from, first, second);
}

}  // namespace headrace
#endif
