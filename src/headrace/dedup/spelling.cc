#include "headrace/dedup/spelling.h"

#include <utf8proc.h>

#include <string>
#include <string_view>

#include "headrace/text/unicode.h"

namespace headrace::dedup {
namespace {

bool is_written_without_spaces(char32_t code) {
  constexpr auto kScripts = std::to_array<CodeRange>({
      {0x0e00, 0x0eff},    // Thai, Lao
      {0x1000, 0x109f},    // Myanmar
      {0x1780, 0x17ff},    // Khmer
      {0x1950, 0x1aaf},    // Tai Le, New Tai Lue, Buginese, Tai Tham
      {0x1b00, 0x1b7f},    // Balinese
      {0x3005, 0x312f},    // Iteration marks, kana, Bopomofo
      {0x31a0, 0x31ff},    // More of both
      {0x3400, 0xa4cf},    // Han, Yi
      {0xa980, 0xa9ff},    // Javanese, Myanmar
      {0xaa60, 0xaadf},    // Myanmar, Tai Viet
      {0xf900, 0xfaff},    // Han
      {0xff66, 0xff9f},    // Half-width kana
      {0x17000, 0x1b2ff},  // Tangut, Khitan, kana, Nushu
      {0x20000, 0x3ffff},  // Han
  });
  return is_among(code, kScripts);
}

/// Unicode files these under punctuation, but they tell "6 - 2" from "6 / 2", "C#" from "C", and ":)" from ":(".
bool is_operator(char32_t code) { return std::u32string_view(U"#%&*-/()[]{}").find(code) != std::u32string_view::npos; }

Spelling spelled(std::string_view text, Spelling::Kind kind) {
  Spelling spelling{.size = static_cast<uint8_t>(text.size()), .kind = kind};
  std::ranges::copy(text, spelling.bytes.begin());
  return spelling;
}

void append_utf8(std::string& text, utf8proc_int32_t code) {
  std::array<utf8proc_uint8_t, 4> bytes{};
  text.append(bytes.begin(), bytes.begin() + utf8proc_encode_char(code, bytes.data()));
}

/// Decomposed, so that "é" is the same whether it came as one character or two.
std::string folded(utf8proc_int32_t code, const Folds& folds) {
  std::array<utf8proc_int32_t, 8> parts{};
  const auto options = static_cast<utf8proc_option_t>(UTF8PROC_DECOMPOSE | (folds.letter_case ? UTF8PROC_CASEFOLD : 0));
  const auto count = utf8proc_decompose_char(code, parts.data(), parts.size(), options, nullptr);
  std::string text;
  for (const utf8proc_int32_t part : std::span(parts).first(count)) {
    if (!folds.marks || utf8proc_category(part) != UTF8PROC_CATEGORY_MN) append_utf8(text, part);
  }
  return text;
}

}  // namespace

Spelling spell(char32_t code, const Folds& folds) {
  using enum Spelling::Kind;
  constexpr char32_t kZeroWidthSpace = 0x200b;
  constexpr std::string_view kSeparator("\0", 1);
  const utf8proc_property_t& property = *utf8proc_get_property(static_cast<utf8proc_int32_t>(code));
  const auto is_in = [&](utf8proc_category_t first, utf8proc_category_t last) {
    return property.category >= first && property.category <= last;
  };

  if (is_in(UTF8PROC_CATEGORY_ZS, UTF8PROC_CATEGORY_CC) || code == kZeroWidthSpace) return spelled(kSeparator, Other);
  // Soft hyphens, joiners, direction marks and variation selectors.
  if (property.ignorable != 0) return {};
  if (folds.digits && property.category == UTF8PROC_CATEGORY_ND) return spelled("0", Digit);

  const std::string text = folded(static_cast<utf8proc_int32_t>(code), folds);
  if (is_in(UTF8PROC_CATEGORY_SM, UTF8PROC_CATEGORY_SO) || is_operator(code)) {
    return spelled(folds.symbols ? kSeparator : text, Symbol);
  }
  if (is_in(UTF8PROC_CATEGORY_PC, UTF8PROC_CATEGORY_PO)) return spelled(folds.punctuation ? kSeparator : text, Other);
  if (is_in(UTF8PROC_CATEGORY_MN, UTF8PROC_CATEGORY_ME)) return spelled(text, Mark);
  if (is_written_without_spaces(code)) return spelled('\0' + text + '\0', Word);
  return spelled(text, Other);
}

}  // namespace headrace::dedup
