#pragma once

#include <cstdint>
#include <string_view>

#include "headrace/text/pattern.h"
#include "headrace/text/words.h"

namespace headrace {

/// Finds the pattern's next matches, at least one, from the word that starts at `from`. The text is padded.
void split_words(const Pattern& pattern, std::string_view text, uint32_t from, Words& words);

}  // namespace headrace
