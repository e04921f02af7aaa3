#include "headrace/exec/parallel.h"

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <exception>
#include <mutex>

#include "headrace/exec/thread_pool.h"

namespace headrace {

void parallel_for(size_t count, int threads, const std::function<void(size_t)>& action, const Poll& poll) {
  if (count <= 1 || (threads <= 1 && !poll)) {
    for (size_t index = 0; index < count; ++index) action(index);
    return;
  }

  std::atomic<size_t> next = 0;
  std::mutex mutex;
  std::condition_variable finished;
  const size_t workers = std::min<size_t>(count, std::max(threads, 1));
  size_t running = workers;
  size_t first_failed = count;
  std::exception_ptr error;

  const auto work = [&] {
    for (size_t index = next++; index < count; index = next++) {
      try {
        action(index);
      } catch (...) {
        // Every earlier index has been claimed, so the earliest failure is still found.
        next = count;
        const std::scoped_lock lock(mutex);
        if (index < first_failed) error = std::current_exception();
        first_failed = std::min(first_failed, index);
      }
    }
    const std::scoped_lock lock(mutex);
    if (--running == 0) finished.notify_one();
  };

  ThreadPool pool("headrace-work", static_cast<int>(workers));
  try {
    for (size_t i = 0; i < workers; ++i) pool.submit(work);
    std::unique_lock lock(mutex);
    while (!finished.wait_for(lock, kPollInterval, [&] { return running == 0; })) {
      lock.unlock();
      if (poll) poll();
      lock.lock();
    }
  } catch (...) {
    next = count;
    throw;
  }
  if (error) std::rethrow_exception(error);
}

}  // namespace headrace
