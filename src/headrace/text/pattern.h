#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

namespace headrace {

/// One of the regular expressions that byte-level tokenizers split text with. They come in three families.
struct Pattern {
  enum class Family : uint8_t { Gpt2, Cl100k, O200k };

  Family family = Family::Gpt2;
  /// Runs of digits are cut into words of three, or with this of one. Without it GPT-2 leaves them whole.
  bool single_digits = false;
  bool has_contractions = true;
  bool marks_are_letters = false;
  /// White space that ends the text is one word, even if it holds a newline.
  bool keeps_final_space_whole = false;
};

/// Whose engine reads an expression. They differ on `$` and on `{1,3}+`.
enum class RegexDialect : uint8_t { HuggingFace, Tiktoken };

std::optional<Pattern> recognise_pattern(std::string_view expression, RegexDialect dialect);

/// Where the match that starts at `start` ends. This defines the patterns; `split_words` is the fast way.
size_t match_word(const Pattern& pattern, std::string_view text, size_t start);

/// The size of the 's, 't, 're, 've, 'm, 'll or 'd whose apostrophe is at `at`, or 0.
size_t contraction_size(const Pattern& pattern, std::string_view text, size_t at);

}  // namespace headrace
