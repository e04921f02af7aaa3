#pragma once

#include <algorithm>
#include <cstdint>
#include <span>

#include "headrace/base/bytes.h"

// Copying values by index. Indices are in range, and `out` has BufferPool::kSlack bytes to spare.
namespace headrace {

/// `values` may lie at any alignment.
void gather_fixed(const uint8_t* values, int64_t width, std::span<const uint32_t> indices, uint8_t* out);

/// Copies `size` bytes. Short runs take one fixed-size copy where the source, which ends at `end`, allows.
inline void copy_with_slack(uint8_t* out, const uint8_t* from, int64_t size, const uint8_t* end) {
  constexpr int64_t kShort = 32;
  if (size <= kShort && end - from >= kShort) {
    std::memcpy(out, from, kShort);
  } else {
    copy_bytes(out, from, size);
  }
}

/// Copies the elements from offsets[index] to offsets[index + 1], of `width` bytes each.
template <class Offset>
void gather_ranges(Bytes elements, int64_t width, const Offset* offsets, std::span<const uint32_t> indices,
                   uint8_t* out) {
  constexpr size_t kPrefetchDistance = 8;
  const uint8_t* end = elements.data() + elements.size();
  for (size_t i = 0; i < indices.size(); ++i) {
    __builtin_prefetch(elements.data() + offsets[indices[std::min(i + kPrefetchDistance, indices.size() - 1)]] * width);
    const Offset* range = offsets + indices[i];
    const int64_t size = (range[1] - range[0]) * width;
    copy_with_slack(out, elements.data() + range[0] * width, size, end);
    out += size;
  }
}

}  // namespace headrace
