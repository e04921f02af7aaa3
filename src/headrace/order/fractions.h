#pragma once

#include <cstdint>

// Exact arithmetic on counts, which are never negative, and whose products may need 128 bits.
namespace headrace {

inline __uint128_t wide(int64_t count) { return static_cast<uint64_t>(count); }

/// Where a part starts, when `total` is cut into nearly equal parts.
inline int64_t part_start(int64_t part, int64_t parts, int64_t total) {
  return static_cast<int64_t>(wide(part) * wide(total) / wide(parts));
}

/// The part that holds an item: the last that starts at or before it.
inline int64_t part_of(int64_t item, int64_t parts, int64_t total) {
  return static_cast<int64_t>((wide(item + 1) * wide(parts) - 1) / wide(total));
}

/// The fractional part of `multiple` times the golden ratio, scaled to [0, range). Successive ones spread evenly.
inline int64_t golden_point(int64_t multiple, int64_t range) {
  const uint64_t fraction = static_cast<uint64_t>(multiple) * 0x9e3779b97f4a7c15;
  return static_cast<int64_t>((fraction * wide(range)) >> 64);
}

}  // namespace headrace
