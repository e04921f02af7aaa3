#pragma once

#include <cstdint>
#include <span>

// Making room for nulls in place. The first `values` entries move apart, to the rows whose flags are 1.
namespace headrace {

/// Null rows become zeros.
void spread_values(uint8_t* rows, int64_t width, int64_t values, std::span<const uint8_t> is_valid);

/// For offsets: a null string starts where the next one does. The entry after the values is the end of the last.
void spread_starts(uint8_t* starts, int64_t width, int64_t values, std::span<const uint8_t> is_valid);

}  // namespace headrace
