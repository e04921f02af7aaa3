#include "headrace/job/unit_runner.h"

#include <chrono>
#include <utility>

#include "headrace/base/thread_stop.h"
#include "headrace/exec/parallel.h"

namespace headrace {

UnitRunner::UnitRunner(int64_t total, Progress progress) : total_(total), progress_(std::move(progress)) {}

void UnitRunner::run(size_t units, const std::function<void(size_t)>& action, int threads) {
  parallel_for(units, threads, action, [this] { report(); });
  report();
}

bool UnitRunner::advance(int64_t amount) {
  done_.add(amount);
  // A unit that runs on the caller's thread leaves nobody else to poll.
  const bool is_caller = std::this_thread::get_id() == caller_;
  if (is_caller && std::chrono::nanoseconds(now_nanoseconds() - reported_at_) >= kPollInterval) report();
  return !is_thread_stopping();
}

void UnitRunner::report() {
  reported_at_ = now_nanoseconds();
  if (progress_) progress_(done_.value(), total_);
}

}  // namespace headrace
