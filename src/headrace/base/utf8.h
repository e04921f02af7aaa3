#pragma once

#include <cstddef>
#include <string_view>

#include "headrace/base/bytes.h"

namespace headrace {

bool is_utf8(std::string_view text);
inline bool is_utf8(Bytes bytes) { return is_utf8(as_text(bytes)); }

/// The size of the longest start of the text that is whole, valid characters.
size_t valid_utf8_size(std::string_view text);

}  // namespace headrace
