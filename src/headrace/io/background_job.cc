#include "headrace/io/background_job.h"

#include <atomic>
#include <exception>
#include <mutex>
#include <optional>
#include <utility>

#include "headrace/base/error.h"
#include "headrace/base/process.h"

namespace headrace::io {

struct BackgroundJob::State {
  void run() {
    const std::scoped_lock lock(running);
    if (!work) return;
    try {
      std::exchange(work, nullptr)();
    } catch (const Error& failure) {
      error = failure;
    } catch (const std::exception& failure) {
      error = Error(ErrorKind::Internal, failure.what());
    }
    is_done.store(true, std::memory_order_release);
  }

  OwningProcess owner;
  std::mutex running;
  std::function<void()> work;
  // Not an exception_ptr: each reader adds its own place to the error, and so needs its own copy.
  std::optional<Error> error;
  std::atomic<bool> is_done = false;
};

BackgroundJob::BackgroundJob(const ReadOptions& options, std::function<void()> work)
    : waited_nanoseconds_(options.counters->nanoseconds), state_(std::make_shared<State>()) {
  state_->work = std::move(work);
  if (options.in_background) options.in_background([state = state_] { state->run(); });
}

BackgroundJob::~BackgroundJob() {
  if (!state_->owner.is_current()) return;
  const std::scoped_lock lock(state_->running);
  state_->work = nullptr;
}

void BackgroundJob::finish() {
  if (!state_->is_done.load(std::memory_order_acquire)) {
    const ScopedTimer timer(waited_nanoseconds_);
    state_->run();
  }
  if (const std::optional<Error>& error = state_->error) throw Error(*error);
}

}  // namespace headrace::io
