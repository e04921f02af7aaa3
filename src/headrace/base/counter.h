#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>

namespace headrace {

/// A statistic that any thread may add to.
class Counter {
 public:
  void add(int64_t amount) { value_.fetch_add(amount, std::memory_order_relaxed); }
  int64_t value() const { return value_.load(std::memory_order_relaxed); }

 private:
  std::atomic<int64_t> value_{0};
};

inline int64_t now_nanoseconds() {
  return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
}

/// Adds a scope's nanoseconds to a counter, less those that inner timers on the same thread claim.
/// So time spent waiting for storage inside a decoder counts as storage, and not twice.
class ScopedTimer {
 public:
  explicit ScopedTimer(Counter& nanoseconds) : counter_(nanoseconds) {}
  ~ScopedTimer() {
    const int64_t own = now_nanoseconds() - start_ - (claimed() - claimed_at_start_);
    counter_.add(own);
    claimed() += own;
  }
  ScopedTimer(const ScopedTimer&) = delete;
  ScopedTimer& operator=(const ScopedTimer&) = delete;

 private:
  static int64_t& claimed() {
    thread_local int64_t nanoseconds = 0;
    return nanoseconds;
  }

  Counter& counter_;
  int64_t claimed_at_start_ = claimed();
  int64_t start_ = now_nanoseconds();
};

}  // namespace headrace
