#include "headrace/io/remote_queue.h"

#include <pthread.h>

#include <algorithm>
#include <random>
#include <system_error>
#include <thread>
#include <utility>

#include "headrace/base/thread_stop.h"

namespace headrace::io {
namespace {

using std::chrono::milliseconds;

// Small requests are bound by latency, so many must be in flight.
constexpr int kMostThreads = 128;
// Each stream of a mix has a queue. Past its first few threads, it shares these with the rest of the process.
constexpr int kOwnThreads = 4;
constexpr int kMostProcessThreads = 192;
constexpr milliseconds kLongestIdle{1000};
constexpr size_t kMostOffered = 256;

constexpr milliseconds kPollInterval{50};
constexpr milliseconds kFirstPause{50};
constexpr milliseconds kLongestPause{20'000};
constexpr milliseconds kLongestRetryAfter{600'000};

// Between half and all of the full pause, so that ranks that failed together do not come back together.
milliseconds pause_after(int failures) {
  const milliseconds full = std::min(kFirstPause * (1 << std::min(failures - 1, 16)), kLongestPause);
  std::random_device entropy;
  return milliseconds(std::uniform_int_distribution<int64_t>(full.count() / 2, full.count())(entropy));
}

std::atomic<int>& threads_of_process() {
  static std::atomic<int> count = 0;
  [[maybe_unused]] static const int status = pthread_atfork(nullptr, nullptr, [] { count = 0; });
  return count;
}

[[noreturn]] void fail_stopped() { fail(ErrorKind::Usage, "reading was stopped"); }

std::optional<Error> error_of(const std::function<void()>& work) {
  try {
    work();
    return std::nullopt;
  } catch (const Error& error) {
    return error;
  } catch (const std::exception& error) {
    return Error(ErrorKind::Internal, error.what());
  }
}

}  // namespace

void RequestQueue::submit(const std::shared_ptr<Request>& request) {
  const std::scoped_lock lock(mutex_);
  throw_if_closed();
  submitted_.push_back(request);
  if (running_bytes_ < most_running_bytes_) start_thread_if_needed();
}

void RequestQueue::wait(const std::shared_ptr<Request>& request) {
  if (!request->is_done_) {
    std::unique_lock lock(mutex_);
    if (!request->has_started_ && !is_closed_) {
      awaited_.push_back(request);
      start_thread_if_needed();
    }
    while (!request->done_.wait_for(lock, kPollInterval, [&] { return request->is_done_.load(); })) {
      if (is_closed_ || is_thread_stopping()) fail_stopped();
      lock.unlock();
      store_->poll();
      lock.lock();
    }
  }
  if (const std::optional<Error>& error = request->error_) throw Error(*error);
}

void RequestQueue::close() {
  if (!owner_.is_current()) return;
  const std::scoped_lock lock(mutex_);
  is_closed_ = true;
  counters_ = nullptr;
  has_work_.notify_all();
  closed_.notify_all();
}

void RequestQueue::start_thread_if_needed() {
  has_work_.notify_one();
  if (free_threads_ >= std::max(submitted_.size(), awaited_.size()) || threads_ >= kMostThreads) return;
  if (threads_ >= kOwnThreads && threads_of_process() >= kMostProcessThreads) return;
  try {
    std::thread([self = shared_from_this()] { self->work(); }).detach();
  } catch (const std::system_error& error) {
    if (threads_ > 0) return;
    fail_system("start a thread", error.code().value());
  }
  ++threads_;
  ++threads_of_process();
  ++free_threads_;
}

std::shared_ptr<Request> RequestQueue::take_next() {
  while (!awaited_.empty() || (!submitted_.empty() && running_bytes_ < most_running_bytes_)) {
    auto& line = awaited_.empty() ? submitted_ : awaited_;
    std::shared_ptr<Request> request = line.front().lock();
    line.pop_front();
    if (request && !request->has_started_) return request;
  }
  return nullptr;
}

std::vector<std::shared_ptr<Request>> RequestQueue::take_absorbed(Request& request) {
  std::vector<std::shared_ptr<Request>> absorbed;
  for (size_t place = 0; place < std::min(submitted_.size(), kMostOffered) && request.has_room(); ++place) {
    std::shared_ptr<Request> other = submitted_[place].lock();
    if (!other || other->has_started_ || !request.absorb(*other)) continue;
    other->has_started_ = true;
    absorbed.push_back(std::move(other));
  }
  return absorbed;
}

void RequestQueue::work() {
  pthread_setname_np(pthread_self(), "headrace-remote");
  std::unique_lock lock(mutex_);
  bool has_idled = false;
  while (!is_closed_) {
    const std::shared_ptr<Request> request = take_next();
    if (!request && has_idled) break;
    has_idled = !request && has_work_.wait_for(lock, kLongestIdle) == std::cv_status::timeout;
    if (!request) continue;
    request->has_started_ = true;
    std::vector<std::shared_ptr<Request>> served = take_absorbed(*request);
    served.push_back(request);
    --free_threads_;
    running_bytes_ += request->bytes();
    // One large request that has ended may have made room for many small ones.
    if (!submitted_.empty() && running_bytes_ < most_running_bytes_) start_thread_if_needed();
    lock.unlock();
    const std::optional<Error> error = error_of([&] { request->run(); });
    lock.lock();
    ++free_threads_;
    running_bytes_ -= request->bytes();
    for (const auto& each : served) {
      each->error_ = error;
      each->is_done_ = true;
      each->done_.notify_all();
    }
  }
  --threads_;
  --threads_of_process();
  --free_threads_;
}

void RequestQueue::with_retries(int attempts, const std::function<void()>& attempt) {
  Clock::time_point next_attempt;
  for (int failures = 1;; ++failures) {
    sleep_until(next_attempt);
    try {
      attempt();
      return;
    } catch (const TransientError& error) {
      if (failures >= attempts || error.retry_after() > kLongestRetryAfter) {
        fail(ErrorKind::Io, error.message(), " (gave up after ", failures, failures == 1 ? " attempt)" : " attempts)");
      }
      next_attempt = Clock::now() + error.retry_after() + pause_after(failures);
      const std::scoped_lock lock(mutex_);
      paused_until_ = std::max(paused_until_, Clock::now() + error.retry_after());
      if (counters_ != nullptr) counters_->retries.add(1);
    }
  }
}

void RequestQueue::after_arrival(int64_t bytes, const std::function<void()>& work) {
  std::unique_lock lock(mutex_);
  running_bytes_ -= bytes;
  if (!submitted_.empty() && running_bytes_ < most_running_bytes_) start_thread_if_needed();
  lock.unlock();
  const std::optional<Error> error = error_of(work);
  lock.lock();
  running_bytes_ += bytes;
  if (error) throw Error(*error);
}

void RequestQueue::sleep_until(Clock::time_point time) {
  std::unique_lock lock(mutex_);
  while (!is_closed_ && Clock::now() < std::max(time, paused_until_)) {
    closed_.wait_until(lock, Clock::time_point(std::max(time, paused_until_)));
  }
  throw_if_closed();
}

void RequestQueue::throw_if_closed() const {
  if (is_closed_) fail_stopped();
}

void RequestQueue::count(const std::function<void(IoCounters&)>& add) {
  const std::scoped_lock lock(mutex_);
  if (counters_ != nullptr) add(*counters_);
}

}  // namespace headrace::io
