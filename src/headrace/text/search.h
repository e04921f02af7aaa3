#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

// Vectorised searches from `from` on. They return the text's size if they find nothing.
namespace headrace {

/// The first byte below `low` or above `high`.
size_t find_outside(std::string_view text, size_t from, uint8_t low, uint8_t high);

/// The first `first` that `second` follows.
size_t find_pair(std::string_view text, size_t from, char first, char second);

}  // namespace headrace
