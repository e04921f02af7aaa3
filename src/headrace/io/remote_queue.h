#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "headrace/base/process.h"
#include "headrace/io/remote_store.h"

namespace headrace::io {

/// More large requests would only share the link, and all arrive late.
inline constexpr int64_t kMostRunningBytes = 192 * kMiB;

/// Work that blocks on a store. If it is dropped before it has started, it never runs.
/// It owns all that it uses, since nobody has to wait for it.
class Request {
 public:
  virtual ~Request() = default;

  bool has_succeeded() const { return is_done_ && !error_; }

 private:
  friend class RequestQueue;

  virtual void run() = 0;
  virtual int64_t bytes() const { return 0; }
  /// Whether it is small enough to take on more.
  virtual bool has_room() const { return false; }
  /// Offers it a request that has not started either. If it accepts, it does the work of both.
  virtual bool absorb(const Request& /*other*/) { return false; }

  bool has_started_ = false;
  std::optional<Error> error_;
  std::atomic<bool> is_done_ = false;
  std::condition_variable done_;
};

/// Runs many requests at once, in the order given, but first those that somebody waits for. Thread-safe.
///
/// A client library cannot be interrupted in the middle of a request. So the threads are detached and share in the
/// queue's ownership: whoever closes it goes on at once, and each thread ends with its request.
class RequestQueue : public std::enable_shared_from_this<RequestQueue> {
 public:
  /// The counters may be null, and are not touched after `close`.
  RequestQueue(std::shared_ptr<const RemoteStore> store, IoCounters* counters, int64_t most_running_bytes)
      : store_(std::move(store)), most_running_bytes_(most_running_bytes), counters_(counters) {}

  const RemoteStore& store() const { return *store_; }

  void submit(const std::shared_ptr<Request>& request);
  /// Throws the request's error. It gives up if the queue is closed, the thread is stopping or the store's poll throws.
  void wait(const std::shared_ptr<Request>& request);
  void close();

  // For requests to call.

  /// Repeats `attempt` after transient errors, with growing and random pauses.
  void with_retries(int attempts, const std::function<void()>& attempt);
  /// Runs `work`, and meanwhile lets other requests have the place of these bytes, which have arrived.
  void after_arrival(int64_t bytes, const std::function<void()>& work);
  void throw_if_closed() const;
  void count(const std::function<void(IoCounters&)>& add);

 private:
  using Clock = std::chrono::steady_clock;

  void work();
  std::shared_ptr<Request> take_next();
  std::vector<std::shared_ptr<Request>> take_absorbed(Request& request);
  void start_thread_if_needed();
  void sleep_until(Clock::time_point time);

  OwningProcess owner_;
  std::shared_ptr<const RemoteStore> store_;
  int64_t most_running_bytes_;
  std::mutex mutex_;
  IoCounters* counters_;
  std::condition_variable has_work_;
  std::condition_variable closed_;
  std::atomic<bool> is_closed_ = false;
  /// A request may be in both.
  std::deque<std::weak_ptr<Request>> awaited_;
  std::deque<std::weak_ptr<Request>> submitted_;
  int threads_ = 0;
  /// Threads that run no request.
  size_t free_threads_ = 0;
  int64_t running_bytes_ = 0;
  /// A store that throttles one request means them all.
  Clock::time_point paused_until_;
};

/// Closes a new queue at the end of its scope.
class OwnedQueue {
 public:
  OwnedQueue(std::shared_ptr<const RemoteStore> store, IoCounters* counters,
             int64_t most_running_bytes = kMostRunningBytes)
      : queue_(std::make_shared<RequestQueue>(std::move(store), counters, most_running_bytes)) {}
  ~OwnedQueue() { queue_->close(); }
  OwnedQueue(const OwnedQueue&) = delete;
  OwnedQueue& operator=(const OwnedQueue&) = delete;

  const std::shared_ptr<RequestQueue>& operator*() const { return queue_; }
  RequestQueue* operator->() const { return queue_.get(); }

 private:
  std::shared_ptr<RequestQueue> queue_;
};

}  // namespace headrace::io
