#include "headrace/job/emulated_accelerator.h"

#include <sys/prctl.h>

#include <chrono>
#include <cmath>
#include <thread>

#include "headrace/base/counter.h"

namespace headrace {
namespace {

/// Stops the kernel from delaying this thread's timers to batch them, by 50 microseconds unless told otherwise.
class PreciseTimers {
 public:
  PreciseTimers() { prctl(PR_SET_TIMERSLACK, 1UL); }
  ~PreciseTimers() { prctl(PR_SET_TIMERSLACK, usual_slack_); }
  PreciseTimers(const PreciseTimers&) = delete;
  PreciseTimers& operator=(const PreciseTimers&) = delete;

 private:
  uint64_t usual_slack_ = prctl(PR_GET_TIMERSLACK);
};

void sleep_until(int64_t time, const Poll& poll) {
  const auto left = [time] { return std::chrono::nanoseconds(time - now_nanoseconds()); };
  while (left() > kPollInterval) {
    std::this_thread::sleep_for(kPollInterval);
    if (poll) poll();
  }
  std::this_thread::sleep_for(left());
}

void sleep_precisely_until(int64_t time, const Poll& poll) {
  if (time <= now_nanoseconds()) return;
  const PreciseTimers precise;
  sleep_until(time, poll);
}

}  // namespace

void EmulatedAccelerator::step(int64_t rows, const Poll& poll) {
  const int64_t duration = std::llround(static_cast<double>(rows) * row_nanoseconds_);
  if (pacing_ == Pacing::Blocking) {
    sleep_until(now_nanoseconds() + duration, poll);
    end_ = now_nanoseconds();
  } else {
    const int64_t has_room = queue_.push(now_nanoseconds(), duration);
    end_ = queue_.end();
    sleep_precisely_until(has_room, poll);
  }
}

void EmulatedAccelerator::finish(const Poll& poll) const { sleep_precisely_until(end_, poll); }

}  // namespace headrace
