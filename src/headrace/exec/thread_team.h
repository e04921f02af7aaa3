#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <functional>
#include <mutex>

#include "headrace/exec/thread_pool.h"

namespace headrace {

/// Shares loops of a fraction of a millisecond between the caller and threads that stand by. The caller starts at once
/// and waits only for items that another thread has begun, so a helper that gets no core costs nothing.
/// One thread at a time may call it.
class ThreadTeam {
 public:
  /// `threads` counts the caller.
  ThreadTeam(const char* name, int threads);
  ~ThreadTeam() { dismiss(); }
  ThreadTeam(const ThreadTeam&) = delete;
  ThreadTeam& operator=(const ThreadTeam&) = delete;

  /// Runs `action(0)` to `action(count - 1)` in any order. If some throw, so does this, once all have run.
  void run(size_t count, const std::function<void(size_t)>& action);

 private:
  static constexpr int32_t kDismissed = -1;

  void help();
  void take_items();
  void dismiss();

  /// Valid for whoever has claimed an item and not finished it.
  const std::function<void(size_t)>* action_ = nullptr;
  // Of 32 bits, which the kernel can wait on directly.
  std::atomic<int32_t> unclaimed_ = 0;
  std::atomic<int32_t> unfinished_ = 0;
  std::atomic<int> callers_core_ = -1;
  std::mutex error_mutex_;
  std::exception_ptr error_;
  ThreadPool helpers_;
};

}  // namespace headrace
