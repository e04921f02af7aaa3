#pragma once

#include <algorithm>
#include <cstdint>

#include "headrace/base/bytes.h"

namespace headrace::io {

/// The smallest page, and a multiple of nearly every disk's sector.
inline constexpr int64_t kPage = 4 * kKiB;
/// One fault maps the cached pages around it, in aligned runs of this size.
inline constexpr int64_t kFaultAround = 64 * kKiB;
inline constexpr int64_t kHugePage = 2 * kMiB;

inline uint8_t* align_up(uint8_t* address, int64_t alignment) {
  return address + (0 - reinterpret_cast<uintptr_t>(address)) % alignment;
}

/// The smallest range that holds `range` and starts and ends on multiples of `alignment`, or ends at `limit`.
inline ByteRange widen(ByteRange range, int64_t alignment, int64_t limit) {
  const int64_t start = round_down(range.offset, alignment);
  return {.offset = start, .size = std::min(round_up(range.end(), alignment), limit) - start};
}

}  // namespace headrace::io
