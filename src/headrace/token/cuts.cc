#include "headrace/token/cuts.h"

#include <algorithm>
#include <bit>
#include <numeric>

#include "headrace/base/bytes.h"
#include "headrace/text/utf8.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "headrace/token/cuts.cc"
#include <hwy/foreach_target.h>
// Must follow foreach_target.h.
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace headrace::HWY_NAMESPACE {
namespace {
namespace hn = hwy::HWY_NAMESPACE;

constexpr size_t kBlock = 64;
using ByteTag = hn::CappedTag<uint8_t, kBlock>;

enum Kind : uint8_t { Symbol, Letter, Digit, Space, Control, Continuation, Lead, CjkLead };

HWY_INLINE hn::Vec<ByteTag> kinds_of(const uint8_t* text) {
  const ByteTag bytes;
  const auto block = hn::LoadU(bytes, text);
  const auto all = [&](uint8_t byte) HWY_ATTR { return hn::Set(bytes, byte); };
  const auto by_high_bits =
      hn::Dup128VecFromValues(bytes, Control, Control, Symbol, Symbol, Symbol, Symbol, Symbol, Symbol, Continuation,
                              Continuation, Continuation, Continuation, Lead, Lead, CjkLead, Lead);
  auto kinds = hn::TableLookupBytes(by_high_bits, hn::ShiftRight<4>(block));
  const auto mark = [&](auto codes, uint8_t low, uint8_t high, Kind kind) HWY_ATTR {
    kinds = hn::IfThenElse(hn::Eq(hn::Clamp(codes, all(low), all(high)), codes), all(kind), kinds);
  };
  mark(hn::Or(block, all(0x20)), 'a', 'z', Letter);
  mark(block, '0', '9', Digit);
  mark(block, ' ', ' ', Space);
  mark(block, 0xe0, 0xe2, Lead);
  return kinds;
}

void list_kinds(uint8_t* kinds) {
  const ByteTag bytes;
  std::iota(kinds, kinds + 256, 0);
  for (size_t at = 0; at < 256; at += hn::Lanes(bytes)) hn::StoreU(kinds_of(kinds + at), bytes, kinds + at);
}

void split_by_bytes(const Cuts::ByteRules& rules, std::string_view text, uint32_t from, Words& words) {
  const ByteTag bytes;
  const auto bit_of_kind = hn::Dup128VecFromValues(bytes, 1, 2, 4, 8, 16, 32, 64, 128, 0, 0, 0, 0, 0, 0, 0, 0);
  size_t count = 0;
  uint32_t at = from + 1;
  for (; count < Words::kEnough && at < text.size(); at += kBlock) {
    const uint8_t* block = as_bytes(text).data() + at;
    uint64_t cuts = 0;
    uint64_t unsure = 0;
    for (size_t lane = 0; lane < kBlock; lane += hn::Lanes(bytes)) {
      const auto before = kinds_of(block + lane - 1);
      const auto after = hn::TableLookupBytes(bit_of_kind, kinds_of(block + lane));
      const auto where = [&](const uint8_t* rule) HWY_ATTR {
        return hn::BitsFromMask(bytes, hn::TestBit(hn::TableLookupBytes(hn::LoadDup128(bytes, rule), before), after))
               << lane;
      };
      cuts |= where(rules.always.data());
      unsure |= where(rules.sometimes.data());
    }
    for (; unsure != 0; unsure &= unsure - 1) {
      const int place = std::countr_zero(unsure);
      cuts |= uint64_t{rules.between_bytes[load<uint16_t>(block + place - 1)]} << place;
    }
    if (text.size() - at < kBlock) cuts &= (uint64_t{1} << (text.size() - at)) - 1;
    count += write_positions(cuts, at, &words.bounds[count + 1]);
  }
  if (at >= text.size()) words.bounds[++count] = text.size();
  words.bounds[0] = from;
  words.count = count;
}

}  // namespace
}  // namespace headrace::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace headrace {
namespace {

HWY_EXPORT(list_kinds);
HWY_EXPORT(split_by_bytes);

constexpr int kJunctionBits = 20;

/// The character's bytes as a number, or `otherwise` if they are not one whole character.
uint32_t packed(std::string_view bytes, uint32_t otherwise) {
  if (is_continuation(byte_at(bytes, 0)) || bytes.size() != character_size(byte_at(bytes, 0))) return otherwise;
  uint32_t value = 0;
  for (size_t i = 0; i < bytes.size(); ++i) value |= uint32_t{byte_at(bytes, i)} << 8 * i;
  return value;
}

}  // namespace

Cuts::Cuts(std::span<const std::string> pieces, bool always_before_space)
    : spanned_((size_t{1} << kJunctionBits) / 64) {
  std::fill(&rules_.between_bytes[0x8000], &rules_.between_bytes[0xc000], 0);
  for (const std::string& piece : pieces) add(piece);
  if (always_before_space) std::fill_n(&rules_.between_bytes[' ' << 8], 256, 1);

  std::array<uint8_t, 256> kinds{};
  HWY_DYNAMIC_DISPATCH(list_kinds)(kinds.data());
  rules_.always.fill(UINT8_MAX);
  for (size_t pair = 0; pair < rules_.between_bytes.size(); ++pair) {
    if (rules_.between_bytes[pair] == 0) rules_.always[kinds[pair & 0xff]] &= ~(1 << kinds[pair >> 8]);
  }
  for (size_t kind = 0; kind < rules_.always.size(); ++kind) {
    // Inside words and characters, and in runs of spaces, there is little to find.
    int hopeless = 1 << kinds[0x80];
    if (kind == kinds['a'] || kind == kinds[' ']) hopeless |= 1 << kinds['a'] | 1 << kind;
    if (kind == kinds[0x80]) hopeless |= 1 << kinds[0xc3];
    rules_.sometimes[kind] = ~rules_.always[kind] & ~hopeless;
  }
}

void Cuts::add(std::string_view piece) {
  const auto next_start = [&](size_t at) {
    for (++at; at < piece.size() && is_continuation(byte_at(piece, at));) ++at;
    return at;
  };
  for (size_t start = 0, middle = next_start(0); middle < piece.size();) {
    const size_t end = next_start(middle);
    const uint8_t last = byte_at(piece, middle - 1);
    const uint8_t lead = byte_at(piece, middle);
    rules_.between_bytes[lead << 8 | last] = 0;
    const uint32_t before = packed(piece.substr(start, middle - start), last);
    const uint32_t after = packed(piece.substr(middle, end - middle), lead);
    has_partial_characters_ |= (before == last && last >= 0x80) || (after == lead && lead >= 0x80);
    const uint32_t bit = junction(before, after);
    spanned_[bit / 64] |= uint64_t{1} << bit % 64;
    start = middle;
    middle = end;
  }
}

uint32_t Cuts::junction(uint32_t before, uint32_t after) {
  return (before * 0x9e3779b97f4a7c15 + after * 0xc2b2ae3d27d4eb4f) >> (64 - kJunctionBits);
}

uint64_t Cuts::is_spanned(uint32_t before, uint32_t after) const {
  const uint32_t bit = junction(before, after);
  return spanned_[bit / 64] >> bit % 64 & 1;
}

void Cuts::split(std::string_view text, uint32_t from, Words& words) const {
  HWY_DYNAMIC_DISPATCH(split_by_bytes)(rules_, text, from, words);
}

void Cuts::split_finely(std::string_view text, uint32_t from, Words& words) const {
  const uint8_t* bytes = as_bytes(text).data();
  size_t at = from;
  const auto take_character = [&] {
    const auto next_bytes = load<uint32_t>(bytes + at);
    // A branch, so that the next character's load need not wait for this one's.
    if ((next_bytes & 0xf0) == 0xe0) [[likely]] {
      at += 3;
      return next_bytes & 0xffffff;
    }
    const uint32_t size = character_size(next_bytes & 0xff);
    at += size;
    return next_bytes & UINT32_MAX >> (32 - 8 * size);
  };
  size_t count = 0;
  for (uint32_t before = take_character(); at < text.size() && count < Words::kEnough;) {
    const uint8_t last = bytes[at - 1];
    words.bounds[count + 1] = at;
    const uint32_t after = take_character();
    uint64_t spanned = is_spanned(before, after);
    if (has_partial_characters_) {
      spanned |= is_spanned(last, after) | is_spanned(before, after & 0xff) | is_spanned(last, after & 0xff);
    }
    count += spanned ^ 1;
    before = after;
  }
  if (at == text.size()) words.bounds[++count] = at;
  words.bounds[0] = from;
  words.count = count;
}

}  // namespace headrace
#endif
