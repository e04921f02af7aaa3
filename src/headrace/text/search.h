#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

// Vectorised searches from `from` on. Those for one place give the text's size if there is none.
namespace headrace {

/// The first byte below `low` or above `high`.
size_t find_outside(std::string_view text, size_t from, uint8_t low, uint8_t high);

/// The first `first` that `second` follows.
size_t find_pair(std::string_view text, size_t from, char first, char second);

/// Keeps only the first of each run of `value`, and returns the size that is left. `out` is as large as the text.
size_t drop_repeats(std::string_view text, char value, char* out);
/// The same in place.
size_t drop_repeats(std::span<int32_t> numbers, int32_t value);

class ByteSet {
 public:
  void add(uint8_t byte) { rows_[(byte >> 7) * 16 + (byte & 15)] |= 1 << (byte >> 4 & 7); }

  /// Bit i is set if the byte at `from + i` is in the set, for up to 64 bytes.
  uint64_t find(std::string_view text, size_t from) const;

 private:
  /// By a byte's top bit and its low four, a bit for each value of the other three.
  std::array<uint8_t, 32> rows_{};
};

}  // namespace headrace
