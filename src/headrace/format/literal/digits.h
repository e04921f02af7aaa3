#pragma once

#include <algorithm>
#include <bit>
#include <charconv>
#include <cstdint>
#include <string_view>

#include "headrace/base/bytes.h"

// Writes numbers out. Each function returns the end of its text, and may overwrite all kMostScalarBytes.
namespace headrace::literal {

/// Enough for any number or time.
inline constexpr int64_t kMostScalarBytes = 64;
inline constexpr uint64_t kEightZeros = 0x3030303030303030;

inline char* print_word(std::string_view word, char* out) { return std::ranges::copy(word, out).out; }

/// Eight digits, the first in the lowest byte, from 0 to 9 each. It halves the number three times, in parallel.
inline uint64_t eight_digits(uint64_t value) {
  const uint64_t fours = value / 10'000 | (value % 10'000) << 32;
  const uint64_t high_pairs = ((fours * 10'486) >> 20) & 0x0000007f0000007f;
  const uint64_t pairs = high_pairs | (fours - 100 * high_pairs) << 16;
  const uint64_t tens = ((pairs * 103) >> 10) & 0x000f000f000f000f;
  return tens | (pairs - 10 * tens) << 8;
}

inline constexpr uint64_t kEightDigitsEnd = 100'000'000;

/// std::to_chars branches on the length, which token ids make unpredictable.
inline char* print_up_to_eight_digits(uint64_t value, char* out) {
  const uint64_t digits = eight_digits(value);
  const int zeros = std::countr_zero(digits | uint64_t{1} << 56) / 8;
  store(reinterpret_cast<uint8_t*>(out), (digits | kEightZeros) >> (8 * zeros));
  return out + 8 - zeros;
}

inline char* print_unsigned(uint64_t value, char* out) {
  if (value < kEightDigitsEnd) return print_up_to_eight_digits(value, out);
  const uint64_t high = value / kEightDigitsEnd;
  if (high >= kEightDigitsEnd) return std::to_chars(out, out + kMostScalarBytes / 2, value).ptr;
  out = print_up_to_eight_digits(high, out);
  store(reinterpret_cast<uint8_t*>(out), eight_digits(value % kEightDigitsEnd) | kEightZeros);
  return out + 8;
}

inline char* print_signed(int64_t value, char* out) {
  *out = '-';
  const auto bits = static_cast<uint64_t>(value);
  return print_unsigned(value < 0 ? 0 - bits : bits, out + static_cast<int>(value < 0));
}

/// The fewest digits that read back as the same float or double, with a point or an exponent.
template <class Real>
char* print_real(Real value, char* out);

char* print_decimal(__int128 value, int scale, char* out);

}  // namespace headrace::literal
