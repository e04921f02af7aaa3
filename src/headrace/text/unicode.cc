#include "headrace/text/unicode.h"

#include <utf8proc.h>

#include "headrace/text/utf8.h"

static_assert(UTF8PROC_VERSION_MAJOR == 2 && UTF8PROC_VERSION_MINOR == 10,
              "token ids depend on the Unicode version, and utf8proc 2.10 has the right one");

namespace headrace {
namespace {

/// The character, or an older one that joins clusters as it does since Unicode 17.
utf8proc_int32_t for_clustering(char32_t code) {
  constexpr auto kNewMarks = std::to_array<CodeRange>({{0x1acf, 0x1add},
                                                       {0x1ae0, 0x1aeb},
                                                       {0x10efa, 0x10efb},
                                                       {0x11b60, 0x11b67},
                                                       {0x1e6e3, 0x1e6e3},
                                                       {0x1e6e6, 0x1e6e6},
                                                       {0x1e6ee, 0x1e6ef},
                                                       {0x1e6f5, 0x1e6f5}});
  constexpr char32_t kGraveAccent = 0x300;
  return static_cast<utf8proc_int32_t>(is_among(code, kNewMarks) ? kGraveAccent : code);
}

bool breaks_between(char32_t before, char32_t after, utf8proc_int32_t& state) {
  return utf8proc_grapheme_break_stateful(for_clustering(before), for_clustering(after), &state);
}

bool extends_cluster(char32_t code) {
  const auto kind = utf8proc_get_property(for_clustering(code))->boundclass;
  return kind == UTF8PROC_BOUNDCLASS_EXTEND || kind == UTF8PROC_BOUNDCLASS_ZWJ;
}

}  // namespace

const CharacterClasses& CharacterClasses::get() {
  static const CharacterClasses classes;
  return classes;
}

CharacterClasses::CharacterClasses() {
  for (char32_t code = 0; code < kBasicPlaneSize; ++code) table_[code] = compute(code);
}

CharacterClass CharacterClasses::compute(char32_t code) {
  if (code == '\r' || code == '\n') return CharacterClass::Newline;
  if ((code >= '\t' && code <= '\f') || code == 0x85) return CharacterClass::Blank;
  switch (utf8proc_category(static_cast<utf8proc_int32_t>(code))) {
    case UTF8PROC_CATEGORY_LU:
    case UTF8PROC_CATEGORY_LT: return CharacterClass::Upper;
    case UTF8PROC_CATEGORY_LL: return CharacterClass::Lower;
    case UTF8PROC_CATEGORY_LM:
    case UTF8PROC_CATEGORY_LO: return CharacterClass::Caseless;
    case UTF8PROC_CATEGORY_MN:
    case UTF8PROC_CATEGORY_MC:
    case UTF8PROC_CATEGORY_ME: return CharacterClass::Mark;
    case UTF8PROC_CATEGORY_ND:
    case UTF8PROC_CATEGORY_NL:
    case UTF8PROC_CATEGORY_NO: return CharacterClass::Number;
    case UTF8PROC_CATEGORY_ZS:
    case UTF8PROC_CATEGORY_ZL:
    case UTF8PROC_CATEGORY_ZP: return CharacterClass::Blank;
    default: return CharacterClass::Other;
  }
}

size_t grapheme_size(std::string_view text, size_t limit) {
  utf8proc_int32_t state = 0;
  Character last = character_at(text, 0);
  size_t size = last.size;
  while (size < std::min(limit, text.size())) {
    const Character next = character_at(text, size);
    if (breaks_between(last.code, next.code, state)) break;
    size += next.size;
    last = next;
  }
  return size;
}

bool starts_grapheme(std::string_view text, size_t at) {
  if (at == 0) return true;
  size_t start = previous_character(text, at);
  utf8proc_int32_t state = 0;
  if (!breaks_between(character_at(text, start).code, character_at(text, at).code, state)) return false;

  // Emoji sequences and conjuncts reach over any number of marks and joiners.
  while (start > 0 && extends_cluster(character_at(text, start).code)) start = previous_character(text, start);
  state = 0;
  bool breaks = false;
  while (start < at) {
    const Character before = character_at(text, start);
    start += before.size;
    breaks = breaks_between(before.code, character_at(text, start).code, state);
  }
  return breaks;
}

}  // namespace headrace
