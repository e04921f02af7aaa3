#include "headrace/text/nfc.h"

#include <utf8proc.h>

#include <algorithm>
#include <array>
#include <vector>

#include "headrace/text/rewriter.h"
#include "headrace/text/search.h"
#include "headrace/text/unicode.h"
#include "headrace/text/utf8.h"

namespace headrace {
namespace {

using Codes = std::vector<utf8proc_int32_t>;

/// Covers each character that combines, composes or decomposes in Unicode 16, and that Unicode 9 does not have.
constexpr auto kAfterUnicode9 = std::to_array<CodeRange>({
    {0x7fd, 0x7fd},     {0x897, 0x89f},     {0x8ca, 0x8d3},     {0x9fe, 0x9fe},     {0xc3c, 0xc3c},
    {0xd3b, 0xd3c},     {0xeba, 0xeba},     {0x1715, 0x1715},   {0x1abf, 0x1ace},   {0x1df6, 0x1dfa},
    {0xa82c, 0xa82c},   {0x105c0, 0x105ff}, {0x10d00, 0x10d8f}, {0x10e80, 0x10faf}, {0x11070, 0x11070},
    {0x1133b, 0x1133b}, {0x11380, 0x113ff}, {0x1145e, 0x1145e}, {0x11800, 0x1184f}, {0x11900, 0x11aaf},
    {0x11d00, 0x11f5f}, {0x16100, 0x1613f}, {0x16d40, 0x16d7f}, {0x16ff0, 0x16ff1}, {0x1e08f, 0x1e5ff},
});

/// Every character before U+0300 is settled, and so is every byte before its first.
constexpr uint8_t kLastSettledByte = 0xcb;

int combining_class(utf8proc_int32_t code) { return utf8proc_get_property(code)->combining_class; }

void append_decomposed(char32_t code, Codes& codes) {
  std::array<utf8proc_int32_t, 4> parts{};
  const auto count = utf8proc_decompose_char(static_cast<utf8proc_int32_t>(code), parts.data(), parts.size(),
                                             UTF8PROC_DECOMPOSE, nullptr);
  codes.insert(codes.end(), parts.begin(), parts.begin() + count);
}

/// The library's own ordering of marks takes quadratic time.
void order_and_compose(Codes& codes) {
  const auto is_starter = [](utf8proc_int32_t code) { return combining_class(code) == 0; };
  for (auto marks = codes.begin(); marks != codes.end();) {
    marks = std::find_if_not(marks, codes.end(), is_starter);
    const auto end = std::find_if(marks, codes.end(), is_starter);
    if (end - marks > 1) std::ranges::stable_sort(marks, end, {}, combining_class);
    marks = end;
  }
  // NOLINTNEXTLINE(clang-analyzer-optin.core.EnumCastOutOfRange): the options are flags.
  const auto options = static_cast<utf8proc_option_t>(UTF8PROC_COMPOSE | UTF8PROC_STABLE);
  codes.resize(utf8proc_normalize_utf32(codes.data(), std::ssize(codes), options));
}

/// Whether the character neither changes nor affects the one before it.
bool compute_is_settled(char32_t code) {
  const bool is_hangul_vowel_or_final = (code >= 0x1161 && code <= 0x1175) || (code >= 0x11a8 && code <= 0x11c2);
  if (is_hangul_vowel_or_final) return false;
  const utf8proc_property_t& property = *utf8proc_get_property(static_cast<utf8proc_int32_t>(code));
  const bool combines = property.combining_class != 0 || property.comb_issecond;
  const bool decomposes = property.decomp_seqindex != UINT16_MAX && property.decomp_type == 0;
  if ((!combines && !decomposes) || is_among(code, kAfterUnicode9)) return true;
  if (combines) return false;
  Codes codes;
  append_decomposed(code, codes);
  order_and_compose(codes);
  return codes == Codes{static_cast<utf8proc_int32_t>(code)};
}

class SettledCharacters {
 public:
  SettledCharacters() {
    for (char32_t code = 0; code < kBasicPlaneSize; ++code) table_[code] = compute_is_settled(code);
  }

  bool contains(char32_t code) const { return code < kBasicPlaneSize ? table_[code] : compute_is_settled(code); }

 private:
  std::array<bool, kBasicPlaneSize> table_{};
};

void replace_if_changed(std::string_view text, size_t start, size_t end, Codes& codes, Rewriter& rewriter) {
  codes.clear();
  for (size_t at = start; at < end; at += character_at(text, at).size)
    append_decomposed(character_at(text, at).code, codes);
  order_and_compose(codes);
  // It is encoded in place, with a terminator.
  codes.push_back(0);
  const auto size = utf8proc_reencode(codes.data(), std::ssize(codes) - 1, UTF8PROC_STABLE);
  const std::string_view composed(reinterpret_cast<const char*>(codes.data()), size);
  if (composed != text.substr(start, end - start)) rewriter.replace(start, end - start, composed);
}

}  // namespace

void compose_canonically(std::string& text, std::string& spare) {
  static const SettledCharacters settled;
  Rewriter rewriter(text, spare);
  Codes codes;
  for (size_t at = 0; at < text.size();) {
    if (byte_at(text, at) <= kLastSettledByte) {
      at = find_outside(text, at, 0, kLastSettledByte);
    } else if (const Character first = character_at(text, at); settled.contains(first.code)) {
      at += first.size;
    } else {
      size_t start = at == 0 ? 0 : previous_character(text, at);
      if (is_among(character_at(text, start).code, kAfterUnicode9)) start = at;
      while (at < text.size() && !settled.contains(character_at(text, at).code)) at += character_at(text, at).size;
      replace_if_changed(text, start, at, codes, rewriter);
    }
  }
  rewriter.finish();
}

}  // namespace headrace
