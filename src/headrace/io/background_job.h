#pragma once

#include <functional>
#include <memory>

#include "headrace/io/storage.h"

namespace headrace::io {

/// Work that runs at most once: in the background, or on the first thread that needs it. Thread-safe.
class BackgroundJob {
 public:
  BackgroundJob(const ReadOptions& options, std::function<void()> work);
  /// Cancels the work, or waits for it if it has started. So the work may use whatever outlives this.
  ~BackgroundJob();
  BackgroundJob(const BackgroundJob&) = delete;
  BackgroundJob& operator=(const BackgroundJob&) = delete;

  /// Returns once the work is done, or throws what it threw.
  void finish();

 private:
  struct State;

  Counter& waited_nanoseconds_;
  std::shared_ptr<State> state_;
};

}  // namespace headrace::io
