#pragma once

#include <cstddef>
#include <string>
#include <string_view>

// What tokenizers do to white space. `spare` is working memory.
namespace headrace {

/// SentencePiece writes this for a space. Headrace goes the other way, and writes a space for it in the vocabulary and
/// in the text: the ids are the same, and most text is left as it is.
inline constexpr std::string_view kSpaceMark = "\u2581";

void replace_space_marks(std::string& text, std::string& spare);

/// Replaces each run of two or more spaces.
void squeeze_spaces(std::string& text, std::string& spare, std::string_view replacement);

/// Leaves the words that white space separates, each after a space unless it starts with a space mark.
void separate_words(std::string& text, std::string& spare);

/// Where the white space that starts at `from` ends.
size_t skip_white_space(std::string_view text, size_t from);
std::string_view without_final_white_space(std::string_view text);

}  // namespace headrace
