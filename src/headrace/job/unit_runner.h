#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <thread>

#include "headrace/base/counter.h"
#include "headrace/exec/machine.h"

namespace headrace {

/// A Poll that is also told how far the job has come.
using Progress = std::function<void(int64_t done, int64_t total)>;

/// Runs a job's units on every core, reports their progress, and lets long ones notice that the caller has given up.
class UnitRunner {
 public:
  UnitRunner(int64_t total, Progress progress);

  /// See parallel_for.
  void run(size_t units, const std::function<void(size_t)>& action, int threads = available_cores());

  /// For units to call often. False if they should return at once.
  bool advance(int64_t amount);

 private:
  void report();

  int64_t total_;
  Progress progress_;
  Counter done_;
  std::thread::id caller_ = std::this_thread::get_id();
  int64_t reported_at_ = now_nanoseconds();
};

}  // namespace headrace
