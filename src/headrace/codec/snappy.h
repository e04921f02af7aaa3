#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include "headrace/base/bytes.h"

// Snappy is Parquet's usual codec and most of the time spent reading text, so it has a decoder of its own here.
namespace headrace::snappy {

/// Fills `output` exactly, and touches nothing outside it. False if the input is damaged or of another size.
bool decompress(Bytes input, std::span<uint8_t> output);

/// Where the contents start, if the input is `size` bytes that would not compress, stored in one piece.
std::optional<int64_t> find_verbatim(Bytes input, int64_t size);

}  // namespace headrace::snappy
