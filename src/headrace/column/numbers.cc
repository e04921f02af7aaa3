#include "headrace/column/numbers.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <type_traits>
#include <utility>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "headrace/column/numbers.cc"
#include <hwy/foreach_target.h>
// Must follow foreach_target.h.
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace headrace::HWY_NAMESPACE {
namespace {
namespace hn = hwy::HWY_NAMESPACE;

template <class Action>
auto with_integers(NumberType type, const uint8_t* values, const Action& action) {
  switch (type) {
    case NumberType::Int8: return action(reinterpret_cast<const int8_t*>(values));
    case NumberType::Int16: return action(reinterpret_cast<const int16_t*>(values));
    case NumberType::Int32: return action(reinterpret_cast<const int32_t*>(values));
    case NumberType::Int64: return action(reinterpret_cast<const int64_t*>(values));
    case NumberType::Uint16: return action(reinterpret_cast<const uint16_t*>(values));
    case NumberType::Uint32: return action(reinterpret_cast<const uint32_t*>(values));
    case NumberType::Uint64: return action(reinterpret_cast<const uint64_t*>(values));
    default: return action(values);
  }
}

// The compiler vectorises this for each target, since the check is only an OR of what a round trip changes.
template <class To, class From>
bool cast(const From* HWY_RESTRICT values, int64_t count, uint8_t* converted) {
  To* HWY_RESTRICT out = reinterpret_cast<To*>(converted);
  std::conditional_t<std::is_integral_v<To>, From, int> lost = 0;
  for (int64_t i = 0; i < count; ++i) {
    const auto value = static_cast<To>(values[i]);  // NOLINT(bugprone-signed-char-misuse): int8 is a number
    out[i] = value;
    if constexpr (std::is_integral_v<To>) {
      lost |= static_cast<From>(value) ^ values[i];
      if constexpr (std::is_signed_v<To> != std::is_signed_v<From>) lost |= (value < 0) != (values[i] < 0);
    }
  }
  return lost == 0;
}

template <class To, class From>
void cast_halves(const uint8_t* values, int64_t count, uint8_t* converted) {
  const hn::ScalableTag<float> floats;
  const hn::Rebind<From, decltype(floats)> from;
  const hn::Rebind<To, decltype(floats)> to;
  for (int64_t i = 0; i < count; i += static_cast<int64_t>(hn::Lanes(floats))) {
    const auto some = hn::LoadN(from, reinterpret_cast<const From*>(values) + i, count - i);
    if constexpr (std::is_same_v<To, float>) {
      hn::StoreN(hn::PromoteTo(to, some), to, reinterpret_cast<To*>(converted) + i, count - i);
    } else {
      hn::StoreN(hn::DemoteTo(to, some), to, reinterpret_cast<To*>(converted) + i, count - i);
    }
  }
}

bool convert(NumberType from, const uint8_t* values, int64_t count, NumberType to, uint8_t* converted) {
  if (from == NumberType::Float16) {
    cast_halves<float, hwy::float16_t>(values, count, converted);
    return true;
  }
  if (to == NumberType::Float16) {
    cast_halves<hwy::float16_t, float>(values, count, converted);
    return true;
  }
  if (from == NumberType::Float32) return cast<double>(reinterpret_cast<const float*>(values), count, converted);
  if (from == NumberType::Float64) return cast<float>(reinterpret_cast<const double*>(values), count, converted);
  return with_integers(from, values, [&](const auto* integers) HWY_ATTR {
    switch (to) {
      case NumberType::Int32: return cast<int32_t>(integers, count, converted);
      case NumberType::Uint32: return cast<uint32_t>(integers, count, converted);
      case NumberType::Int64: return cast<int64_t>(integers, count, converted);
      case NumberType::Float32: return cast<float>(integers, count, converted);
      default: return cast<double>(integers, count, converted);
    }
  });
}

// Three scalar multiplications beat vectors, which have none that gives the high 64 bits.
void hash_ids(NumberType type, const uint8_t* ids, int64_t count, int64_t buckets, int64_t* hashed) {
  with_integers(type, ids, [=](const auto* integers) HWY_ATTR {
    for (int64_t i = 0; i < count; ++i) {
      uint64_t hash = static_cast<uint64_t>(integers[i]) + 0x9E3779B97F4A7C15;
      hash = (hash ^ (hash >> 30)) * 0xBF58476D1CE4E5B9;
      hash = (hash ^ (hash >> 27)) * 0x94D049BB133111EB;
      hashed[i] = bucket_of(hash ^ (hash >> 31), buckets);
    }
  });
}

/// A square of 16 bytes a side. Zipping its halves together, once for each bit of the side, transposes it.
template <class T>
void transpose_square(const T* values, int64_t length, T* table, int64_t stride) {
  const hn::Full128<T> lanes;
  constexpr int64_t kSide = 16 / sizeof(T);
  std::array<hn::Vec<decltype(lanes)>, kSide> lines;
  for (int64_t i = 0; i < kSide; ++i) lines[i] = hn::LoadU(lanes, values + i * length);
  for (int64_t zipped = 1; zipped < kSide; zipped *= 2) {
    const auto before = lines;
    for (int64_t i = 0; i < kSide / 2; ++i) {
      lines[2 * i] = hn::InterleaveLower(lanes, before[i], before[i + kSide / 2]);
      lines[2 * i + 1] = hn::InterleaveUpper(lanes, before[i], before[i + kSide / 2]);
    }
  }
  for (int64_t i = 0; i < kSide; ++i) hn::StoreU(lines[i], lanes, table + i * stride);
}

template <class T>
void transpose_as(const uint8_t* bytes, int64_t lines, int64_t length, uint8_t* table_bytes, int64_t stride) {
  const T* values = reinterpret_cast<const T*>(bytes);
  T* table = reinterpret_cast<T*>(table_bytes);
  constexpr int64_t kSide = 16 / sizeof(T);
  int64_t row = 0;
  for (; lines >= kSide && row + kSide <= length; row += kSide) {
    for (int64_t next = 0; next < lines; next += kSide) {
      // The last square overlaps the one before.
      const int64_t line = std::min(next, lines - kSide);
      transpose_square(values + line * length + row, length, table + row * stride + line, stride);
    }
  }
  for (int64_t line = 0; line < lines; ++line) {
    for (int64_t rest = row; rest < length; ++rest) table[rest * stride + line] = values[line * length + rest];
  }
}

void transpose(const uint8_t* values, int64_t width, int64_t lines, int64_t length, uint8_t* table, int64_t stride) {
  switch (width) {
    case 1: transpose_as<uint8_t>(values, lines, length, table, stride); break;
    case 2: transpose_as<uint16_t>(values, lines, length, table, stride); break;
    case 4: transpose_as<uint32_t>(values, lines, length, table, stride); break;
    default: transpose_as<uint64_t>(values, lines, length, table, stride);
  }
}

}  // namespace
}  // namespace headrace::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace headrace {
namespace {

// In the order of NumberType.
constexpr std::array kFormats = {"b", "c", "s", "i", "l", "C", "S", "I", "L", "e", "f", "g"};
constexpr std::array kWidths = {1, 1, 2, 4, 8, 1, 2, 4, 8, 2, 4, 8};

bool holds(NumberType type, int64_t value) {
  if (type == NumberType::Bool) return value == 0 || value == 1;
  const bool is_signed = type <= NumberType::Int64;
  const int64_t rest = value >> std::min<int64_t>(8 * width_of(type) - static_cast<int64_t>(is_signed), 63);
  return rest == 0 || (is_signed && rest == -1);
}

}  // namespace

HWY_EXPORT(convert);
HWY_EXPORT(hash_ids);
HWY_EXPORT(transpose);

std::optional<NumberType> number_type_of(const Field& field) {
  const std::string_view format = field.format;
  if (format.starts_with("td") || format.starts_with("ts") || format.starts_with("tD")) {
    return field.shape.width == 4 ? NumberType::Int32 : NumberType::Int64;
  }
  const auto* found = std::ranges::find(kFormats, format);
  return found == kFormats.end() ? std::nullopt : std::optional(static_cast<NumberType>(found - kFormats.begin()));
}

int64_t width_of(NumberType type) { return kWidths[static_cast<size_t>(type)]; }

const char* format_of(NumberType type) { return kFormats[static_cast<size_t>(type)]; }

std::optional<uint64_t> bits_of(Number number, NumberType type) {
  const double real = std::visit([](auto value) { return static_cast<double>(value); }, number);
  if (is_float(type)) {
    uint64_t bits = 0;
    convert_numbers(NumberType::Float64, reinterpret_cast<const uint8_t*>(&real), 1, type,
                    reinterpret_cast<uint8_t*>(&bits));
    return bits;
  }
  if (std::holds_alternative<double>(number) && (std::trunc(real) != real || std::abs(real) >= 0x1p63)) {
    return std::nullopt;
  }
  const int64_t whole = std::visit([](auto value) { return static_cast<int64_t>(value); }, number);
  return holds(type, whole) ? std::optional<uint64_t>(whole) : std::nullopt;
}

bool can_convert(NumberType from, NumberType to) {
  const bool is_index_type = to == NumberType::Int32 || to == NumberType::Uint32 || to == NumberType::Int64;
  return from == to || is_float(to) || (is_index_type && !is_float(from));
}

bool convert_numbers(NumberType from, const uint8_t* values, int64_t count, NumberType to, uint8_t* converted) {
  if (from == to) {
    std::copy_n(values, count * width_of(to), converted);
    return true;
  }
  const bool has_halves = from == NumberType::Float16 || to == NumberType::Float16;
  if (!has_halves || from == NumberType::Float32 || to == NumberType::Float32) {
    return HWY_DYNAMIC_DISPATCH(convert)(from, values, count, to, converted);
  }
  std::array<float, 512> floats;
  auto* between = reinterpret_cast<uint8_t*>(floats.data());
  for (int64_t done = 0; done < count; done += std::ssize(floats)) {
    const int64_t some = std::min(count - done, std::ssize(floats));
    HWY_DYNAMIC_DISPATCH(convert)(from, values + done * width_of(from), some, NumberType::Float32, between);
    HWY_DYNAMIC_DISPATCH(convert)(NumberType::Float32, between, some, to, converted + done * width_of(to));
  }
  return true;
}

void hash_ids(NumberType type, const uint8_t* ids, int64_t count, int64_t buckets, int64_t* hashed) {
  HWY_DYNAMIC_DISPATCH(hash_ids)(type, ids, count, buckets, hashed);
}

void transpose(const uint8_t* values, int64_t width, int64_t lines, int64_t length, uint8_t* table, int64_t stride) {
  HWY_DYNAMIC_DISPATCH(transpose)(values, width, lines, length, table, stride);
}

}  // namespace headrace
#endif
