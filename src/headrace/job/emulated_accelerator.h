#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>

#include "headrace/exec/parallel.h"

// Times are nanoseconds on the steady clock.
namespace headrace {

/// When the steps of an asynchronous device end: each starts once its batch is ready and the one before has ended.
class StepQueue {
 public:
  /// Returns when at most two steps will be unfinished, which is when the host may fetch another batch.
  int64_t push(int64_t ready, int64_t duration) {
    return std::exchange(previous_end_, std::exchange(end_, std::max(end_, ready) + duration));
  }
  /// Of the latest step.
  int64_t end() const { return end_; }

 private:
  int64_t previous_end_ = 0;
  int64_t end_ = 0;
};

enum class Pacing : uint8_t {
  /// The host runs ahead of a StepQueue, so waking late from a sleep costs nothing.
  Deadline,
  /// The host sleeps through each step, as in DLIO, and the step lasts until it wakes.
  Blocking,
};

/// Stands in for a device that takes a fixed time for each row. Not thread-safe.
class EmulatedAccelerator {
 public:
  /// Steps that take no time never sleep.
  EmulatedAccelerator(double row_seconds, Pacing pacing) : row_nanoseconds_(row_seconds * 1e9), pacing_(pacing) {}

  /// Takes a batch that has just been read, and sleeps until the host may fetch the next.
  void step(int64_t rows, const Poll& poll);
  /// Sleeps until the last step has ended.
  void finish(const Poll& poll) const;
  /// When the latest step ends.
  int64_t end() const { return end_; }

 private:
  double row_nanoseconds_;
  Pacing pacing_;
  StepQueue queue_;
  int64_t end_ = 0;
};

}  // namespace headrace
