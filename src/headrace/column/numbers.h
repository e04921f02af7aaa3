#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <variant>

#include "headrace/column/schema.h"

// Runs of plain numbers. Booleans are flags here, a byte each.
namespace headrace {

enum class NumberType : uint8_t {
  Bool,
  Int8,
  Int16,
  Int32,
  Int64,
  Uint8,
  Uint16,
  Uint32,
  Uint64,
  Float16,
  Float32,
  Float64,
};

using Number = std::variant<int64_t, double>;

/// Dates, timestamps and durations count as the integers that hold them.
std::optional<NumberType> number_type_of(const Field& field);
int64_t width_of(NumberType type);
/// In the Arrow C data interface.
const char* format_of(NumberType type);
inline bool is_float(NumberType type) { return type >= NumberType::Float16; }

/// The number as that type, in the low bytes. Nothing if an integer type cannot hold it exactly.
std::optional<uint64_t> bits_of(Number number, NumberType type);

/// Any type becomes itself or a float, and an integer becomes Int32, Uint32 or Int64.
bool can_convert(NumberType from, NumberType to);
/// Floats are rounded. False if an integer is out of range, and the output is then unspecified.
bool convert_numbers(NumberType from, const uint8_t* values, int64_t count, NumberType to, uint8_t* converted);

/// Spreads hashes evenly over `buckets`. Trained embeddings depend on these two, so they never change.
inline int64_t bucket_of(uint64_t hash, int64_t buckets) {
  return static_cast<int64_t>((static_cast<__uint128_t>(hash) * static_cast<uint64_t>(buckets)) >> 64);
}
/// The hash is SplitMix64's first output for the id as a seed. Equal ids of any integer type share a bucket.
void hash_ids(NumberType type, const uint8_t* ids, int64_t count, int64_t buckets, int64_t* hashed);

/// Copies `lines` runs of `length` values, which lie end to end, into the columns of a table with `stride` in a row.
void transpose(const uint8_t* values, int64_t width, int64_t lines, int64_t length, uint8_t* table, int64_t stride);

}  // namespace headrace
