#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <cstdint>
#include <utility>
#include <vector>

namespace headrace {

/// Counts durations, from any thread and without a lock. Each power of two is cut into 16 buckets, so a bucket's bound
/// is at most a sixteenth above what it holds.
class Histogram {
 public:
  /// For each bucket in use, in order: the most nanoseconds that it can hold, and its count. The last bound is exact.
  using Buckets = std::vector<std::pair<int64_t, int64_t>>;

  void add(int64_t nanoseconds) {
    int64_t longest = longest_.load(std::memory_order_relaxed);
    while (nanoseconds > longest && !longest_.compare_exchange_weak(longest, nanoseconds, std::memory_order_relaxed)) {
    }
    counts_[bucket_of(nanoseconds)].fetch_add(1, std::memory_order_relaxed);
  }

  Buckets buckets() const;

 private:
  static constexpr int kFractionBits = 4;
  /// The last bucket takes everything from 18 minutes up.
  static constexpr int kBits = 40;
  static constexpr size_t kBuckets = size_t{kBits - kFractionBits + 1} << kFractionBits;

  static size_t bucket_of(int64_t nanoseconds) {
    const auto value = static_cast<uint64_t>(std::clamp<int64_t>(nanoseconds, 0, (int64_t{1} << kBits) - 1));
    const uint64_t shift = std::bit_width(value >> (kFractionBits + 1));
    return (shift << kFractionBits) + (value >> shift);
  }

  std::array<std::atomic<int64_t>, kBuckets> counts_{};
  std::atomic<int64_t> longest_{0};
};

}  // namespace headrace
