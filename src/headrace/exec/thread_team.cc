#include "headrace/exec/thread_team.h"

#include <sched.h>

#include <thread>
#include <utility>

#include "headrace/base/counter.h"

namespace headrace {
namespace {

// About what it costs to put a core to sleep and wake it.
constexpr int64_t kLingerNanoseconds = 20'000;

// Yielding, unlike spinning, leaves the core to any thread that has work.
void wait_for_change(const std::atomic<int32_t>& value, int32_t old) {
  const int64_t end = now_nanoseconds() + kLingerNanoseconds;
  while (value.load() == old && now_nanoseconds() < end) std::this_thread::yield();
  value.wait(old);
}

// Does nothing if it is the only core.
void keep_off(int core, cpu_set_t allowed) {
  CPU_CLR(core, &allowed);
  sched_setaffinity(0, sizeof allowed, &allowed);
}

}  // namespace

ThreadTeam::ThreadTeam(const char* name, int threads) : helpers_(name, threads - 1) {
  try {
    for (int i = 1; i < threads; ++i) helpers_.submit([this] { help(); });
  } catch (...) {
    dismiss();
    throw;
  }
}

void ThreadTeam::run(size_t count, const std::function<void(size_t)>& action) {
  action_ = &action;
  callers_core_ = sched_getcpu();
  unfinished_ = static_cast<int32_t>(count);
  unclaimed_ = static_cast<int32_t>(count);
  unclaimed_.notify_all();
  take_items();
  while (const int32_t left = unfinished_.load()) wait_for_change(unfinished_, left);
  if (error_) std::rethrow_exception(std::exchange(error_, nullptr));
}

void ThreadTeam::help() {
  cpu_set_t allowed{};
  sched_getaffinity(0, sizeof allowed, &allowed);
  while (unclaimed_.load() != kDismissed) {
    // The scheduler likes to wake a thread on its waker's core, where the two would only take turns.
    if (const int core = sched_getcpu(); core == callers_core_) keep_off(core, allowed);
    take_items();
    wait_for_change(unclaimed_, 0);
  }
}

void ThreadTeam::take_items() {
  for (int32_t left = unclaimed_.load(); left > 0;) {
    if (!unclaimed_.compare_exchange_weak(left, left - 1)) continue;
    try {
      (*action_)(left - 1);
    } catch (...) {
      const std::scoped_lock lock(error_mutex_);
      error_ = std::current_exception();
    }
    if (--unfinished_ == 0) unfinished_.notify_one();
    left = unclaimed_.load();
  }
}

void ThreadTeam::dismiss() {
  unclaimed_ = kDismissed;
  unclaimed_.notify_all();
  helpers_.stop();
}

}  // namespace headrace
