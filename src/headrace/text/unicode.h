#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <span>
#include <string_view>

// Properties of characters, in the versions of Unicode that the tokenizer libraries use.
namespace headrace {

/// Characters below this are looked up in tables.
inline constexpr char32_t kBasicPlaneSize = 0x10000;

struct CodeRange {
  char32_t first;
  char32_t last;
};

inline bool is_among(char32_t code, std::span<const CodeRange> ranges) {
  return std::ranges::any_of(ranges, [code](CodeRange range) { return code >= range.first && code <= range.last; });
}

/// What splitting patterns tell apart, by Unicode 16.
enum class CharacterClass : uint8_t {
  Other,
  Upper,     ///< Lu and Lt
  Lower,     ///< Ll
  Caseless,  ///< Lm and Lo
  Mark,
  Number,
  Blank,    ///< White space but for the next
  Newline,  ///< CR and LF
};

class CharacterClasses {
 public:
  static const CharacterClasses& get();

  CharacterClass of(char32_t code) const { return code < kBasicPlaneSize ? table_[code] : compute(code); }

 private:
  CharacterClasses();
  static CharacterClass compute(char32_t code);

  std::array<CharacterClass, kBasicPlaneSize> table_{};
};

inline bool is_white_space(char32_t code) { return CharacterClasses::get().of(code) >= CharacterClass::Blank; }

// Extended grapheme clusters, by Unicode 17.

/// The size of the cluster that starts `text`, or anything from `limit` up if it is that long.
size_t grapheme_size(std::string_view text, size_t limit);
/// Whether a cluster starts at `at`, where there is no regional indicator.
bool starts_grapheme(std::string_view text, size_t at);

}  // namespace headrace
