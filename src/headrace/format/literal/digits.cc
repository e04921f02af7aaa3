#include "headrace/format/literal/digits.h"

#include <array>
#include <cmath>
#include <limits>
#include <type_traits>

#include "headrace/format/literal/number.h"

namespace headrace::literal {
namespace {

constexpr int kMostPlaces = 20;
constexpr auto kPowersOfFive = [] {
  std::array<uint64_t, kMostPlaces + 1> powers{1};
  for (size_t i = 1; i < powers.size(); ++i) powers[i] = powers[i - 1] * 5;
  return powers;
}();

/// Writes `places` digits, less the zeros at their end, but at least one.
char* print_places(uint64_t fraction, int places, char* out) {
  auto* bytes = reinterpret_cast<uint8_t*>(out);
  if (places <= 8) {
    const uint64_t digits = eight_digits(fraction * kPowersOfTen[8 - places]);
    store(bytes, digits | kEightZeros);
    return out + 8 - std::countl_zero(digits | 1) / 8;
  }
  // In three words: up to 4 digits, then 8 and 8.
  const int leading = std::max(places - 16, 0);
  fraction *= kPowersOfTen[16 + leading - places];
  const uint64_t first = eight_digits(fraction / (kEightDigitsEnd * kEightDigitsEnd)) >> 32 >> (32 - 8 * leading);
  const uint64_t middle = eight_digits(fraction / kEightDigitsEnd % kEightDigitsEnd);
  const uint64_t last = eight_digits(fraction % kEightDigitsEnd);
  store(bytes, first | kEightZeros);
  store(bytes + leading, middle | kEightZeros);
  store(bytes + leading + 8, last | kEightZeros);
  if (last != 0) return out + leading + 16 - std::countl_zero(last) / 8;
  if (middle != 0) return out + leading + 8 - std::countl_zero(middle) / 8;
  return out + 8 - std::countl_zero(first | 1) / 8;
}

/// For `significand` times two to the `exponent`, which is negative, where its neighbours are equally far. In units in
/// which they are 1 to 10 away, the shortest is the one multiple of 10 that is nearer than they are, or else the
/// nearest integer (Giulietti's Schubfach). At everyday sizes `Wide` holds all this exactly, so it needs no table.
template <class Wide>
char* print_fraction(uint64_t significand, int exponent, char* out) {
  const int places = -((exponent * 315'653) >> 20);  // The factor is log10(2).
  const int shift = 1 - exponent - places;
  const uint64_t half_gap = kPowersOfFive[places];
  const Wide value = static_cast<Wide>(2 * significand) * half_gap;
  const uint64_t tens = static_cast<uint64_t>((value + half_gap) >> shift) / 10 * 10;
  const uint64_t is_odd = static_cast<uint64_t>(value >> shift) & 1;
  const auto nearest = static_cast<uint64_t>((value + (uint64_t{1} << (shift - 1)) - 1 + is_odd) >> shift);
  // A mask, since a branch would be unpredictable.
  const uint64_t takes_tens = 0 - static_cast<uint64_t>(tens > static_cast<uint64_t>((value - half_gap) >> shift));
  const uint64_t digits = (tens & takes_tens) | (nearest & ~takes_tens);
  const uint64_t whole = significand >> std::min(-exponent, 63);
  return print_places(digits - whole * kPowersOfTen[places], places, print_word(".", print_unsigned(whole, out)));
}

}  // namespace

template <class Real>
char* print_real(Real value, char* out) {
  using Limits = std::numeric_limits<Real>;
  constexpr int kStoredBits = Limits::digits - 1;
  constexpr uint64_t kLeadingBit = uint64_t{1} << kStoredBits;
  const auto bits = std::bit_cast<std::conditional_t<sizeof(Real) == 8, uint64_t, uint32_t>>(std::abs(value));
  if (const uint64_t stored = bits & (kLeadingBit - 1);
      stored != 0 && std::abs(value) >= 1e-4 && std::abs(value) < kLeadingBit) {
    *out = '-';
    const int exponent = static_cast<int>(bits >> kStoredBits) - (Limits::max_exponent - 1) - kStoredBits;
    using Wide = std::conditional_t<sizeof(Real) == 8, unsigned __int128, uint64_t>;
    return print_fraction<Wide>(kLeadingBit | stored, exponent, out + static_cast<int>(value < 0));
  }
  if (std::isnan(value)) return print_word("NaN", out);
  if (std::isinf(value)) return print_word(value < 0 ? "-Infinity" : "Infinity", out);
  char* end = std::to_chars(out, out + kMostScalarBytes, value).ptr;
  // Otherwise it would be read as an integer.
  const bool is_marked = std::any_of(out, end, [](char byte) { return byte == '.' || byte == 'e'; });
  return is_marked ? end : print_word(".0", end);
}

template char* print_real(float, char*);
template char* print_real(double, char*);

char* print_decimal(__int128 value, int scale, char* out) {
  constexpr int kMostDigits = 38;
  const int places = scale >= 0 && scale <= kMostDigits ? scale : 0;
  if (value < 0) *out++ = '-';
  char* end = out;
  for (int place = 0; value != 0 || place <= places; ++place, value /= 10) {
    if (place == places && place > 0) *end++ = '.';
    *end++ = static_cast<char>('0' + std::abs(static_cast<int>(value % 10)));
  }
  std::reverse(out, end);
  return places == scale ? end : print_signed(-int64_t{scale}, print_word("e", end));
}

}  // namespace headrace::literal
