#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>

#include "headrace/base/histogram.h"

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
  /// `durations` gets the scope's whole time, that of inner timers included.
  explicit ScopedTimer(Counter& nanoseconds, Histogram* durations = nullptr)
      : counter_(nanoseconds), durations_(durations) {}
  ~ScopedTimer() {
    const int64_t whole = now_nanoseconds() - start_;
    if (durations_ != nullptr) durations_->add(whole);
    const int64_t own = whole - (claimed() - claimed_at_start_);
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
  Histogram* durations_;
  int64_t claimed_at_start_ = claimed();
  int64_t start_ = now_nanoseconds();
};

}  // namespace headrace
