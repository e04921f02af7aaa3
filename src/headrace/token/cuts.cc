#include "headrace/token/cuts.h"

#include <algorithm>

#include "headrace/base/bytes.h"
#include "headrace/text/utf8.h"

namespace headrace {
namespace {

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
    : between_bytes_(size_t{1} << 16, 1), spanned_((size_t{1} << kJunctionBits) / 64) {
  std::fill(&between_bytes_[0x8000], &between_bytes_[0xc000], 0);
  for (const std::string& piece : pieces) add(piece);
  if (always_before_space) std::fill_n(&between_bytes_[' ' << 8], 256, 1);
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
    between_bytes_[lead << 8 | last] = 0;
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
  const uint8_t* bytes = as_bytes(text).data();
  const uint8_t* is_cut = between_bytes_.data();
  uint32_t* ends = &words.bounds[1];
  size_t count = 0;
  size_t at = from + 1;
  const auto try_to_cut = [&](size_t place) {
    ends[count] = place;
    count += is_cut[load<uint16_t>(bytes + place - 1)];
  };
  constexpr size_t kUnrolled = 16;
  for (; count < Words::kEnough && at + kUnrolled <= text.size(); at += kUnrolled) {
#pragma GCC unroll kUnrolled
    for (size_t i = 0; i < kUnrolled; ++i) try_to_cut(at + i);
  }
  if (at + kUnrolled > text.size()) {
    for (; at < text.size(); ++at) try_to_cut(at);
    ends[count++] = text.size();
  }
  words.bounds[0] = from;
  words.count = count;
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
