#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <optional>
#include <string_view>

#include "headrace/base/bytes.h"

// This folder turns values that are written out, as in JSON and CSV, into arrays.
namespace headrace::literal {

/// A number in JSON's grammar, or NaN, Infinity or -Infinity.
struct Number {
  std::string_view text;
  /// The value is `digits` times ten to the `exponent`, if `has_digits`.
  uint64_t digits = 0;
  int64_t exponent = 0;
  bool has_digits = false;
  bool is_negative = false;
  /// Written without a point or an exponent.
  bool is_integer = false;
};

/// A double holds every integer up to this.
inline constexpr uint64_t kExactInDouble = uint64_t{1} << 53;

/// Eight bytes, as far as they are digits.
class DigitWord {
 public:
  explicit DigitWord(const uint8_t* at) : word_(load<uint64_t>(at) ^ (kEachByte * '0')) {}

  int64_t count() const { return std::countr_zero((word_ | (word_ + kEachByte * 0x76)) & (kEachByte * 0x80)) >> 3; }

  /// Of the first `count`. It joins neighbouring digits, then pairs, then fours.
  uint64_t value(int64_t count) const {
    const uint64_t pairs =
        (((word_ << (32 - 4 * count) << (32 - 4 * count)) * (10 << 8 | 1)) >> 8) & 0x00ff00ff00ff00ff;
    const uint64_t fours = ((pairs * (100 << 16 | 1)) >> 16) & 0x0000ffff0000ffff;
    return (fours * (uint64_t{10'000} << 32 | 1)) >> 32;
  }

 private:
  static constexpr uint64_t kEachByte = 0x0101010101010101;

  uint64_t word_;
};

/// The last has wrapped.
inline constexpr auto kPowersOfTen = [] {
  std::array<uint64_t, 21> powers{1};
  for (size_t i = 1; i < powers.size(); ++i) powers[i] = powers[i - 1] * 10;
  return powers;
}();

/// Appends the digits at `at` to `digits`, which may wrap, and returns their end.
inline const uint8_t* scan_digits(const uint8_t* at, const uint8_t* end, uint64_t& digits) {
  const auto take = [&](int64_t most) {
    const DigitWord word(at);
    const int64_t count = std::min({word.count(), end - at, most});
    digits = digits * kPowersOfTen[count] + word.value(count);
    at += count;
    return count;
  };
  // After the first word, two at a time: whether a double has 15, 16 or 17 places is unpredictable.
  for (int64_t count = take(8); count == 8;) count = take(take(8) & 8);
  return at;
}

/// For what `scan_number` leaves. `at` follows the digits of the integer part, which may be none.
bool scan_rest_of_number(const uint8_t* start, const uint8_t* at, const uint8_t* end, Number& number);

/// Reads the number that starts at `start`, if there is one. 16 bytes past `end` must be readable.
inline bool scan_number(const uint8_t* start, const uint8_t* end, Number& number) {
  if (start == end) return false;
  number.is_negative = *start == '-';
  const uint8_t* first = start + static_cast<int>(number.is_negative);
  number.digits = 0;
  const uint8_t* at = scan_digits(first, end, number.digits);
  if (*first == '0' && at - first > 1) return false;
  if (at == first || at - first > 19 || *at == '.' || (*at | 0x20) == 'e') {
    return scan_rest_of_number(start, at, end, number);
  }
  number.text = as_text({start, at});
  number.exponent = 0;
  number.has_digits = number.is_integer = true;
  return true;
}

/// Gives the nearest value, or false if the number is beyond the type's range. For float and double.
template <class Real>
bool to_real(const Number& number, Real& value);

/// Whether the number is an integer that a double would round.
bool is_rounded_by_double(const Number& number);

/// The number in units of ten to the minus `scale`, if that is a whole number of at most `precision` digits.
std::optional<__int128> to_decimal(const Number& number, int precision, int scale);

/// What is known of a column's numbers.
class NumberRange {
 public:
  NumberRange() = default;
  explicit NumberRange(const Number& number) {
    if (!number.is_integer) {
      traits_ = kFraction;
    } else if (!number.has_digits || number.digits > kExactInDouble) {
      traits_ = traits_of_large(number);
    } else if (number.is_negative) {
      traits_ = kNotUnsigned;
    }
  }

  void add(NumberRange other) { traits_ |= other.traits_; }
  bool contains(NumberRange other) const { return (other.traits_ & ~traits_) == 0; }
  /// The Arrow format of int64, uint64 or float64: the first that changes no integer. Null if they all would.
  const char* format() const;

 private:
  static constexpr uint8_t kFraction = 1;
  static constexpr uint8_t kNotSigned = 2;
  static constexpr uint8_t kNotUnsigned = 4;
  static constexpr uint8_t kNotDouble = 8;

  static uint8_t traits_of_large(const Number& number);

  uint8_t traits_ = 0;
};

}  // namespace headrace::literal
