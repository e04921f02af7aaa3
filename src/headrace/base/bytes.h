#pragma once

#include <bit>
#include <cstdint>
#include <cstring>
#include <span>
#include <string_view>

namespace headrace {

static_assert(std::endian::native == std::endian::little, "the decoders assume a little-endian host");

inline constexpr int64_t kKiB = int64_t{1} << 10;
inline constexpr int64_t kMiB = int64_t{1} << 20;

using Bytes = std::span<const uint8_t>;

struct ByteRange {
  int64_t offset = 0;
  int64_t size = 0;

  int64_t end() const { return offset + size; }
  bool contains(ByteRange other) const { return other.offset >= offset && other.end() <= end(); }
  /// Whether this lies in [0, limit). Safe for any values, so it vets ranges that come from a file.
  bool fits(int64_t limit) const { return offset >= 0 && size >= 0 && offset <= limit && size <= limit - offset; }
};

template <class T>
T load(const uint8_t* from) {
  T value;
  std::memcpy(&value, from, sizeof value);
  return value;
}

template <class T>
void store(uint8_t* to, T value) {
  std::memcpy(to, &value, sizeof value);
}

/// memcpy that allows null pointers when there is nothing to copy.
inline void copy_bytes(uint8_t* to, const uint8_t* from, int64_t size) {
  if (size > 0) std::memcpy(to, from, size);
}

inline std::string_view as_text(Bytes bytes) { return {reinterpret_cast<const char*>(bytes.data()), bytes.size()}; }
inline Bytes as_bytes(std::string_view text) { return {reinterpret_cast<const uint8_t*>(text.data()), text.size()}; }

inline bool is_aligned(const uint8_t* data, int64_t width) {
  // No scalar needs more than its largest power-of-two factor, or more than 16.
  return (reinterpret_cast<uintptr_t>(data) & ((width & -width) - 1) & 15) == 0 || width == 0;
}

constexpr int64_t ceil_div(int64_t value, int64_t divisor) {
  return value / divisor + static_cast<int64_t>(value % divisor > 0);
}
constexpr int64_t round_up(int64_t value, int64_t multiple) { return ceil_div(value, multiple) * multiple; }
constexpr int64_t round_down(int64_t value, int64_t multiple) { return value / multiple * multiple; }

}  // namespace headrace
