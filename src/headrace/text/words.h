#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <span>

namespace headrace {

/// Bytes past the end of a text that splitting and encoding may read. What they hold does not matter.
inline constexpr size_t kTextPadding = 64;

/// Some consecutive words of a text: enough for each stage to run at full speed, and few enough to stay in cache.
struct Words {
  /// A splitter stops once it has this many.
  static constexpr size_t kEnough = 192;
  static constexpr size_t kCapacity = kEnough + 64;

  uint32_t end() const { return bounds[count]; }
  std::span<const uint32_t> all() const { return {bounds.data(), count + 1}; }

  /// Word i lies between bounds i and i + 1.
  std::array<uint32_t, kCapacity + 1> bounds;
  size_t count;
};

/// Writes `base` plus the index of each set bit, and returns their number. It may write up to 64 values.
[[gnu::always_inline]] inline size_t write_positions(uint64_t starts, uint32_t base, uint32_t* out) {
  constexpr size_t kUnrolled = 8;
  const size_t count = std::popcount(starts);
  // Writing too many costs less than a branch on their number.
  for (size_t done = 0; done < std::max(count, 2 * kUnrolled); done += kUnrolled) {
#pragma GCC unroll 8
    for (size_t i = 0; i < kUnrolled; ++i, starts &= starts - 1) {
      uint32_t position = base + std::countr_zero(starts);
      // Stops the compiler from gathering these into a vector, which is slower.
      asm("" : "+r"(position));
      out[done + i] = position;
    }
  }
  return count;
}

}  // namespace headrace
