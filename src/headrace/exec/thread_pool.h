#pragma once

#include <atomic>
#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

namespace headrace {

/// Runs jobs in the order given, on threads that start when there is work for them. Thread-safe.
class ThreadPool {
 public:
  /// The name, of at most 15 characters, is what `top` and debuggers show.
  ThreadPool(const char* name, int max_threads) : name_(name), max_threads_(max_threads) {}
  ~ThreadPool() { stop(); }
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;

  /// The job does not throw.
  void submit(std::function<void()> job);
  /// Waits for the jobs that are running, and drops the rest and any later ones. See is_thread_stopping.
  void stop();

 private:
  void work();

  const char* name_;
  size_t max_threads_;
  std::mutex mutex_;
  std::condition_variable has_job_;
  std::deque<std::function<void()>> jobs_;
  std::vector<std::jthread> threads_;
  size_t idle_ = 0;
  std::atomic<bool> is_stopped_ = false;
};

}  // namespace headrace
