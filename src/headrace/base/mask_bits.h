#pragma once

#include <cstddef>
#include <cstdint>

namespace headrace {

/// For the bits of a vector mask that may have under 64 lanes. GCC 12 can spill such an AVX-512 mask as 16 bits and
/// load it again as 64, and it drops a plain `&` as needless.
[[gnu::always_inline]] inline uint64_t only_lanes(uint64_t bits, size_t lanes) {
  asm("" : "+r"(bits));
  return bits & (UINT64_MAX >> (64 - lanes));
}

}  // namespace headrace
