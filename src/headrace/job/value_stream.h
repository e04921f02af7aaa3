#pragma once

#include <cstdint>

namespace headrace {

/// How a generated column's values are spread. docs/workloads.md describes each.
enum class Distribution : uint8_t { RandomBits, Count, Measurement, Category };

/// An endless run of numbers, each a function of the key and of its own position alone. So any part of it can be
/// made first, on any thread, and comes out the same on every instruction set.
struct ValueStream {
  /// Bytes before and after its output that `generate` may overwrite.
  static constexpr int64_t kMargin = 64;

  uint64_t key = 0;
  Distribution distribution = Distribution::RandomBits;
  bool is_float = false;
  /// Bytes in a value: 1, 2, 4 or 8.
  int32_t width = 0;
  /// Counts and categories take fewer than 2^range_bits values, and fewer still if the type is too narrow. Up to 24.
  int32_t range_bits = 0;

  /// Writes the values from position `first` on.
  void generate(int64_t first, int64_t count, uint8_t* out) const;
};

}  // namespace headrace
