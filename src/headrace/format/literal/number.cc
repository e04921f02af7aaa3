#include "headrace/format/literal/number.h"

#include <charconv>
#include <cmath>
#include <limits>

namespace headrace::literal {
namespace {

constexpr int64_t kMostDigits = 19;
// More than a record has digits, so that they cannot offset it.
constexpr int64_t kLargestExponent = int64_t{1} << 40;

bool is_digit(uint8_t byte) { return byte >= '0' && byte <= '9'; }

bool scan_name(const uint8_t* start, const uint8_t* end, Number& number) {
  for (const std::string_view name : {"NaN", "Infinity", "-Infinity"}) {
    if (!as_text({start, end}).starts_with(name)) continue;
    number = {.text = as_text({start, name.size()}), .is_negative = number.is_negative};
    return true;
  }
  return false;
}

/// `at` follows the "e". Returns null if there are no digits.
const uint8_t* scan_exponent(const uint8_t* at, const uint8_t* end, int64_t& exponent) {
  const bool is_negative = at < end && *at == '-';
  if (is_negative || (at < end && *at == '+')) ++at;
  if (at == end || !is_digit(*at)) return nullptr;
  int64_t size = 0;
  for (; at < end && is_digit(*at); ++at) size = std::min(size * 10 + (*at - '0'), kLargestExponent);
  exponent += is_negative ? -size : size;
  return at;
}

template <class Value>
bool parse(std::string_view text, Value& value) {
  return std::from_chars(text.data(), text.data() + text.size(), value).ec == std::errc{};
}

/// A power of ten: `bits`, whose top one is set, times two to the `exponent`. It is rounded down.
struct BinaryPower {
  uint64_t bits = 0;
  int exponent = 0;
};

// Up to here, a power of five fits in 64 bits.
constexpr int kLargestPower = 27;
constexpr auto kBinaryPowers = [] {
  std::array<BinaryPower, 2 * kLargestPower + 1> powers{};
  uint64_t five = 1;
  for (int power = 0; power <= kLargestPower; ++power, five *= 5) {
    const int width = 64 - std::countl_zero(five);
    const auto reciprocal = static_cast<uint64_t>((static_cast<unsigned __int128>(1) << (63 + width)) / five);
    powers[kLargestPower - power] = {.bits = reciprocal, .exponent = -63 - width - power};
    powers[kLargestPower + power] = {.bits = five << (64 - width), .exponent = width - 64 + power};
  }
  return powers;
}();

/// As Eisel and Lemire do, it takes the top of one wide product, and gives up where that is too near a midpoint to say
/// how it rounds. from_chars would first read the digits again.
template <class Real>
bool scale_digits(uint64_t digits, int64_t exponent, Real& size) {
  if (digits == 0) return true;
  if (std::abs(exponent) > kLargestPower) return false;
  const BinaryPower power = kBinaryPowers[kLargestPower + exponent];
  const int zeros = std::countl_zero(digits);
  // It has 62 or 63 bits, and is less than 2 below the truth.
  const auto top = static_cast<int64_t>((static_cast<unsigned __int128>(digits << zeros) * power.bits) >> 65);
  const int dropped = 64 - std::countl_zero(static_cast<uint64_t>(top)) - std::numeric_limits<Real>::digits;
  const int64_t half = int64_t{1} << (dropped - 1);
  if (((half - top) & (2 * half - 1)) <= 2) return false;
  const auto unit = std::bit_cast<double>(static_cast<uint64_t>(1023 + 65 + power.exponent - zeros) << 52);
  size = static_cast<Real>(static_cast<Real>(top) * unit);
  return std::isfinite(size);
}

}  // namespace

bool scan_rest_of_number(const uint8_t* start, const uint8_t* at, const uint8_t* end, Number& number) {
  const uint8_t* first = start + static_cast<int>(number.is_negative);
  if (at == first) return scan_name(start, end, number);
  const uint8_t* integer_end = at;
  int64_t count = at - first;
  number.exponent = 0;
  if (at < end && *at == '.') {
    at = scan_digits(at + 1, end, number.digits);
    const int64_t places = at - integer_end - 1;
    if (places == 0) return false;
    count += places;
    if (count > kMostDigits)
      count -= std::count(first, std::find_if(first, at, [](uint8_t byte) { return byte > '0'; }), '0');
    number.exponent = -places;
  }
  if (at < end && (*at | 0x20) == 'e') at = scan_exponent(at + 1, end, number.exponent);
  if (at == nullptr) return false;
  number.text = as_text({start, at});
  number.is_integer = at == integer_end;
  number.has_digits = count <= kMostDigits || (number.is_integer && parse(as_text({first, at}), number.digits));
  return true;
}

template <class Real>
bool to_real(const Number& number, Real& value) {
  if (Real size = 0; number.has_digits && scale_digits(number.digits, number.exponent, size)) {
    value = std::copysign(size, static_cast<Real>(-static_cast<int>(number.is_negative)));
    return true;
  }
  if (parse(number.text, value)) return true;
  // from_chars also refuses what only rounds to zero.
  long double wide = 0;
  if (!parse(number.text, wide) || std::abs(wide) >= 1) return false;
  value = static_cast<Real>(wide);
  return true;
}

template bool to_real(const Number&, float&);
template bool to_real(const Number&, double&);

bool is_rounded_by_double(const Number& number) {
  if (!number.is_integer) return false;
  return !number.has_digits ||
         (number.digits > kExactInDouble && number.digits >> std::countr_zero(number.digits) > kExactInDouble);
}

std::optional<__int128> to_decimal(const Number& number, int precision, int scale) {
  const std::string_view digits = number.text.substr(0, number.text.find_first_of("eE"));
  if (digits.empty() || !is_digit(digits.back())) return std::nullopt;
  // The power of ten that the next digit stands for, plus one.
  int64_t place = std::ranges::count_if(digits, is_digit) + number.exponent + scale;
  __int128 value = 0;
  for (const char digit : digits) {
    if (!is_digit(digit)) continue;
    if (digit != '0' && (place <= 0 || place > precision)) return std::nullopt;
    if (place-- > 0) value = value * 10 + (digit - '0');
  }
  for (; place > 0 && value != 0; --place) value *= 10;
  return number.is_negative ? -value : value;
}

uint8_t NumberRange::traits_of_large(const Number& number) {
  if (!number.has_digits) return kNotSigned | kNotUnsigned | kNotDouble;
  const uint64_t most_signed = (uint64_t{1} << 63) - (number.is_negative ? 0 : 1);
  return kNotDouble | (number.digits > most_signed ? kNotSigned : 0) | (number.is_negative ? kNotUnsigned : 0);
}

const char* NumberRange::format() const {
  if ((traits_ & (kFraction | kNotSigned)) == 0) return "l";
  if ((traits_ & (kFraction | kNotUnsigned)) == 0) return "L";
  return (traits_ & kNotDouble) == 0 ? "g" : nullptr;
}

}  // namespace headrace::literal
