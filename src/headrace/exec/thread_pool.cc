#include "headrace/exec/thread_pool.h"

#include <pthread.h>

#include <system_error>
#include <utility>

#include "headrace/base/error.h"
#include "headrace/base/thread_stop.h"

namespace headrace {

void ThreadPool::submit(std::function<void()> job) {
  {
    const std::scoped_lock lock(mutex_);
    if (is_stopped_) return;
    if (jobs_.size() >= idle_ && threads_.size() < max_threads_) {
      try {
        threads_.emplace_back([this] { work(); });
      } catch (const std::system_error& error) {
        fail_system("cannot start a thread", error.code().value());
      }
    }
    jobs_.push_back(std::move(job));
  }
  has_job_.notify_one();
}

void ThreadPool::stop() {
  // Both are destroyed once the lock is free: the jobs first, since a running job may be waiting on one's result.
  std::vector<std::jthread> threads;
  std::deque<std::function<void()>> dropped;
  const std::scoped_lock lock(mutex_);
  is_stopped_ = true;
  threads.swap(threads_);
  dropped.swap(jobs_);
  has_job_.notify_all();
}

void ThreadPool::work() {
  pthread_setname_np(pthread_self(), name_);
  stop_thread_with(&is_stopped_);
  std::unique_lock lock(mutex_);
  while (true) {
    ++idle_;
    has_job_.wait(lock, [this] { return is_stopped_ || !jobs_.empty(); });
    --idle_;
    if (is_stopped_) return;
    std::function<void()> job = std::move(jobs_.front());
    jobs_.pop_front();
    lock.unlock();
    std::exchange(job, nullptr)();
    lock.lock();
  }
}

}  // namespace headrace
