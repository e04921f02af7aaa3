#include "headrace/base/histogram.h"

namespace headrace {

Histogram::Buckets Histogram::buckets() const {
  Buckets used;
  for (size_t bucket = 0; bucket < kBuckets; ++bucket) {
    const int64_t count = counts_[bucket].load(std::memory_order_relaxed);
    const size_t shift = std::max<size_t>(bucket >> kFractionBits, 1) - 1;
    if (count > 0) used.emplace_back(((bucket - (shift << kFractionBits) + 1) << shift) - 1, count);
  }
  if (!used.empty()) used.back().first = longest_.load(std::memory_order_relaxed);
  return used;
}

}  // namespace headrace
