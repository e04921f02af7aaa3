#pragma once

#include <cstdint>
#include <vector>

#include "headrace/base/random.h"

namespace headrace {

inline int64_t random_below(Random& random, int64_t bound) { return static_cast<int64_t>(random.below(bound)); }

/// Exactly `size` bytes, each below `bound`, so that AddressSanitizer sees any step past them.
inline std::vector<uint8_t> random_bytes(Random& random, int64_t size, int bound = 256) {
  std::vector<uint8_t> bytes(size);
  for (uint8_t& byte : bytes) byte = static_cast<uint8_t>(random.below(bound));
  return bytes;
}

inline std::vector<uint32_t> random_indices(Random& random, int64_t count, int64_t bound) {
  std::vector<uint32_t> indices(count);
  for (uint32_t& index : indices) index = static_cast<uint32_t>(random.below(bound));
  return indices;
}

}  // namespace headrace
