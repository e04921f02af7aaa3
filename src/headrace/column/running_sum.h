#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "headrace/base/bytes.h"

namespace headrace {

/// A Fletcher sum over 64-bit lanes: sensitive to order, blind to how the bytes were cut up, and as fast as memory.
/// It catches mistakes, not adversaries.
class RunningSum {
 public:
  static constexpr int64_t kLanes = 16;
  static constexpr int64_t kStripe = kLanes * sizeof(uint64_t);
  /// Each lane's sum, then each lane's sum of sums.
  using State = std::array<uint64_t, 2 * kLanes>;

  void update(Bytes bytes);
  uint64_t value() const;
  int64_t size() const { return size_; }

 private:
  State state_{};
  /// Bytes not yet summed: a partial stripe, or a few short updates.
  std::vector<uint8_t> pending_;
  int64_t size_ = 0;
};

}  // namespace headrace
