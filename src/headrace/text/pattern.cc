#include "headrace/text/pattern.h"

#include <array>
#include <string>
#include <utility>

#include "headrace/base/error.h"
#include "headrace/text/unicode.h"
#include "headrace/text/utf8.h"

namespace headrace {
namespace {

using enum CharacterClass;
using enum Pattern::Family;

/// A set of classes.
template <class... Classes>
constexpr unsigned any_of(Classes... classes) {
  return ((1U << static_cast<unsigned>(classes)) | ...);
}

constexpr unsigned kLetters = any_of(Upper, Lower, Caseless);
constexpr unsigned kSymbols = any_of(Other, Mark);
constexpr unsigned kSpaces = any_of(Blank, Newline);
constexpr unsigned kNumbers = any_of(Number);
/// What may come before a word's letters.
constexpr unsigned kPrefixes = any_of(Other, Mark, Blank);

class Matcher {
 public:
  Matcher(const Pattern& pattern, std::string_view text) : pattern_(pattern), text_(text) {}

  size_t match(size_t start) const {
    if (pattern_.family != O200k) {
      if (const size_t size = contraction(start)) return start + size;
    }
    if (pattern_.family == Gpt2) return gpt2_word(start);
    if (const size_t end = pattern_.family == O200k ? cased_word(start) : plain_word(start); end > start) return end;
    if (is(start, kNumbers)) return digits(start);
    if (const size_t first = after_space(start); is(first, kSymbols)) return symbols(first);
    return spaces(start);
  }

 private:
  /// The character's class as a set, which is empty at the end of the text.
  unsigned class_at(size_t at) const {
    if (at == text_.size()) return 0;
    const char32_t code = character_at(text_, at).code;
    const CharacterClass found = classes_.of(code);
    if (found == Mark && pattern_.marks_are_letters) return any_of(Caseless);
    // Here Hugging Face finds digits with Rust's tables, which know those of Unicode 17.
    constexpr auto kNewDigits = std::to_array<CodeRange>({{0x11de0, 0x11de9}, {0x16ff4, 0x16ff6}});
    return isolates_digits() && is_among(code, kNewDigits) ? kNumbers : any_of(found);
  }

  /// GPT-2's pattern is then applied to what lies between the digits.
  bool isolates_digits() const { return pattern_.family == Gpt2 && pattern_.single_digits; }
  bool is(size_t at, unsigned classes) const { return (class_at(at) & classes) != 0; }
  size_t next(size_t at) const { return at + character_size(byte_at(text_, at)); }
  size_t after_space(size_t at) const { return text_[at] == ' ' ? at + 1 : at; }
  size_t after_prefix(size_t at) const { return is(at, kPrefixes) ? next(at) : at; }

  size_t skip(size_t at, unsigned classes) const {
    while (is(at, classes)) at = next(at);
    return at;
  }

  size_t contraction(size_t at) const {
    return at < text_.size() && text_[at] == '\'' ? contraction_size(pattern_, text_, at) : 0;
  }

  size_t gpt2_word(size_t start) const {
    if (isolates_digits() && is(start, kNumbers)) return next(start);
    const size_t first = after_space(start);
    for (const unsigned classes : {kLetters, kSymbols, isolates_digits() ? 0 : kNumbers}) {
      if (is(first, classes)) return skip(first, classes);
    }
    return spaces(start);
  }

  size_t plain_word(size_t start) const {
    const size_t first = after_prefix(start);
    return is(first, kLetters) ? skip(first, kLetters) : start;
  }

  /// Capitals and then small letters. Marks and caseless letters count as both.
  size_t cased_word(size_t start) const {
    const size_t first = after_prefix(start);
    size_t end = first;
    size_t end_of_last_small = is(start, any_of(Mark)) ? first : start;
    for (; is(end, any_of(Upper, Caseless, Mark)); end = next(end)) {
      if (!is(end, any_of(Upper))) end_of_last_small = next(end);
    }
    if (is(end, any_of(Lower))) {
      end = skip(end, any_of(Lower, Caseless, Mark));
    } else if (end_of_last_small > start) {
      end = end_of_last_small;
    } else if (end == first) {
      return start;
    }
    return end + contraction(end);
  }

  size_t digits(size_t at) const {
    for (int left = pattern_.single_digits ? 1 : 3; left > 0 && is(at, kNumbers); --left) at = next(at);
    return at;
  }

  size_t symbols(size_t first) const {
    const size_t end = text_.find_first_not_of(pattern_.family == O200k ? "\r\n/" : "\r\n", skip(first, kSymbols));
    return std::min(end, text_.size());
  }

  size_t spaces(size_t start) const {
    const size_t end = skip(start, kSpaces);
    if (end == text_.size() && pattern_.keeps_final_space_whole) return end;
    if (pattern_.family != Gpt2) {
      const size_t newline = text_.substr(start, end - start).find_last_of("\r\n");
      if (newline != std::string_view::npos) return start + newline + 1;
    }
    if (end == text_.size() || (isolates_digits() && is(end, kNumbers))) return end;
    // The last one is left for the next word.
    const size_t last = previous_character(text_, end);
    return last > start ? last : end;
  }

  const CharacterClasses& classes_ = CharacterClasses::get();
  const Pattern& pattern_;
  std::string_view text_;
};

constexpr std::string_view kContractions = "(?i:'s|'t|'re|'ve|'m|'ll|'d)";

std::string spell(const Pattern& pattern) {
  if (pattern.family == Gpt2) return R"('s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+)";
  const std::string_view prefix = R"([^\r\n\p{L}\p{N}]?)";
  const std::string_view digits = pattern.single_digits ? R"(|\p{N}|)" : R"(|\p{N}{1,3}|)";
  const std::string_view spaces = R"(|\s*[\r\n]+|\s+(?!\S)|\s+)";
  if (pattern.marks_are_letters) {
    return concat(kContractions, "|", prefix, R"([\p{L}\p{M}]+)", digits, R"( ?[^\s\p{L}\p{M}\p{N}]+[\r\n]*)", spaces);
  }
  if (pattern.family == Cl100k) {
    return concat(kContractions, "|", prefix, R"(\p{L}+)", digits, R"( ?[^\s\p{L}\p{N}]+[\r\n]*)", spaces);
  }
  const std::string_view upper = R"([\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}])";
  const std::string_view lower = R"([\p{Ll}\p{Lm}\p{Lo}\p{M}])";
  const std::string suffix = pattern.has_contractions ? concat(kContractions, "?") : "";
  return concat(prefix, upper, "*", lower, "+", suffix, "|", prefix, upper, "+", lower, "*", suffix, digits,
                R"( ?[^\s\p{L}\p{N}]+[\r\n/]*)", spaces);
}

}  // namespace

std::optional<Pattern> recognise_pattern(std::string_view expression, RegexDialect dialect) {
  constexpr auto kKnown = std::to_array<Pattern>({
      {.family = Gpt2},
      {.family = Cl100k},                                                    // Llama 3
      {.family = Cl100k, .single_digits = true},                             // Qwen 2
      {.family = Cl100k, .single_digits = true, .marks_are_letters = true},  // Qwen 3.5
      {.family = O200k},
      {.family = O200k, .single_digits = true, .has_contractions = false},  // Mistral's Tekken
  });
  for (const Pattern& pattern : kKnown) {
    if (expression == spell(pattern)) return pattern;
  }
  if (dialect != RegexDialect::Tiktoken) return std::nullopt;
  if (expression == R"('(?:[sdmt]|ll|ve|re)| ?\p{L}++| ?\p{N}++| ?[^\s\p{L}\p{N}]++|\s++$|\s+(?!\S)|\s)") {
    return Pattern{.family = Gpt2};
  }
  if (expression == R"('(?i:[sdmt]|ll|ve|re)|[^\r\n\p{L}\p{N}]?+\p{L}++|\p{N}{1,3}+| ?[^\s\p{L}\p{N}]++[\r\n]*+|)"
                    R"(\s++$|\s*[\r\n]|\s+(?!\S)|\s)") {
    return Pattern{.family = Cl100k, .keeps_final_space_whole = true};
  }
  return std::nullopt;
}

size_t match_word(const Pattern& pattern, std::string_view text, size_t start) {
  return Matcher(pattern, text).match(start);
}

size_t contraction_size(const Pattern& pattern, std::string_view text, size_t at) {
  if (!pattern.has_contractions) return 0;
  const bool ignores_case = pattern.family != Gpt2;
  const auto letter = [&](size_t index) {
    return at + index < text.size() ? byte_at(text, at + index) | (ignores_case ? 0x20 : 0) : 0;
  };
  switch (letter(1)) {
    case 's':
    case 't':
    case 'm':
    case 'd': return 2;
    case 'r':
    case 'v': return letter(2) == 'e' ? 3 : 0;
    case 'l': return letter(2) == 'l' ? 3 : 0;
    // The long s folds to an s.
    default: return ignores_case && text.substr(at + 1).starts_with("\u017f") ? 3 : 0;
  }
}

}  // namespace headrace
