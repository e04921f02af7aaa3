#pragma once

#include <cstdint>
#include <string_view>

#include "headrace/base/bytes.h"

namespace headrace {

/// A compression that covers a whole file.
enum class Wrapping : uint8_t { None, Gzip, Zlib, Zstd };

std::string_view wrapping_name(Wrapping wrapping);

/// By a file's first bytes. One that is known but not supported is an error.
/// Some of zlib's marks are letters, which are no mark in a file that may be text.
Wrapping recognise_wrapping(Bytes head, bool may_be_text);

}  // namespace headrace
