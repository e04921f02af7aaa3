#pragma once

#include <algorithm>
#include <atomic>
#include <chrono>
#include <deque>
#include <future>
#include <memory>
#include <vector>

#include "headrace/base/thread_stop.h"
#include "headrace/dataset/records/shared_runs.h"
#include "headrace/exec/submit.h"
#include "headrace/loader/scan/plan.h"
#include "headrace/loader/sessions.h"
#include "headrace/loader/statistics.h"
#include "headrace/token/documents.h"

namespace headrace {

/// What lasts from one iteration to the next.
struct ScanResources {
  std::shared_ptr<StageCounters> counters;
  /// Null without packing.
  std::shared_ptr<DocumentEncoder> encoder;
  /// One for each stream.
  std::vector<std::shared_ptr<SkippedRows>> skipped;
};

/// The threads, sessions and memory that an iteration's lanes share. One thread directs it, and waits for results.
/// Jobs hold what they use, so whatever gave them may go first.
class Crew {
 public:
  Crew(std::shared_ptr<const ScanPlan> plan, ScanResources resources, std::shared_ptr<BufferPool> pool);
  ~Crew() { stop(); }
  Crew(const Crew&) = delete;
  Crew& operator=(const Crew&) = delete;

  const ScanPlan& plan() const { return *plan_; }
  const ScanResources& resources() const { return resources_; }
  StageCounters& counters() const { return *resources_.counters; }
  BufferPool& pool() const { return *pool_; }
  ReadSession& session(size_t stream) const { return sessions_.of(plan_->streams[stream].given.dataset); }
  SharedRuns& shared_runs(size_t stream) { return shared_runs_[stream]; }

  /// For jobs that read the stream. A remote one's mostly wait, so they have threads of their own.
  ThreadPool& readers(size_t stream) { return plan_->streams[stream].is_remote ? waiters_ : workers_; }
  ThreadPool& workers() { return workers_; }

  /// Reading ahead starts once there is something to deliver, so that it does not delay that.
  bool reads_ahead() const { return reads_ahead_; }
  void start_reading_ahead() { reads_ahead_ = true; }

  /// How much of `most` to prepare ahead: all of it, unless the crew holds back.
  int64_t paced(int64_t most) const { return std::max<int64_t>(most >> restraint_, 1); }
  /// Saves memory beside a slow loop, by reading only a little ahead. It does so once, and only where rows come
  /// quickly.
  void hold_back();
  /// Doubles that, because the loop has had to wait. Any thread may call this.
  void hurry();

  /// Any thread may call this. It ends waits for a store.
  void cancel() { sessions_.cancel(); }
  /// Waits for the jobs that are running, and drops the rest.
  void stop();

 private:
  std::shared_ptr<const ScanPlan> plan_;
  ScanResources resources_;
  std::shared_ptr<BufferPool> pool_;
  Sessions sessions_;
  std::deque<SharedRuns> shared_runs_;
  bool reads_ahead_ = false;
  bool may_hold_back_;
  std::atomic<int> restraint_ = 0;
  ThreadPool waiters_;
  ThreadPool workers_;
};

inline constexpr std::chrono::milliseconds kStopCheckInterval{5};

[[noreturn]] void fail_stopped();

/// Throws if the calling thread is being stopped.
inline void check_running() {
  if (is_thread_stopping()) fail_stopped();
}

template <class T>
const T& await(const std::shared_future<T>& future) {
  for (check_running(); future.wait_for(kStopCheckInterval) != std::future_status::ready;) check_running();
  return future.get();
}

}  // namespace headrace
