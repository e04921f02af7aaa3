#pragma once

#include <bit>
#include <cstdint>
#include <string>

// Writes what a ByteCursor reads.
namespace headrace {

/// The value as it lies in memory.
template <class T>
void append_raw(std::string& out, T value) {
  out.append(reinterpret_cast<const char*>(&value), sizeof value);
}

inline constexpr int64_t kMaxVarintBytes = 10;

constexpr int64_t varint_size(uint64_t number) {
  return (static_cast<int64_t>(std::bit_width(number | 1)) * 9 + 64) / 64;
}

/// Returns the end of what it wrote.
inline uint8_t* write_varint(uint8_t* to, uint64_t number) {
  for (; number >= 0x80; number >>= 7) *to++ = static_cast<uint8_t>(number | 0x80);
  *to = static_cast<uint8_t>(number);
  return to + 1;
}

inline void append_varint(std::string& out, uint64_t number) {
  const size_t start = out.size();
  out.resize(start + varint_size(number));
  write_varint(reinterpret_cast<uint8_t*>(&out[start]), number);
}

}  // namespace headrace
