#pragma once

#include <chrono>
#include <condition_variable>
#include <deque>
#include <memory>
#include <mutex>
#include <optional>

#include "headrace/exec/thread_pool.h"
#include "headrace/loader/course.h"
#include "headrace/loader/features/shaper.h"
#include "headrace/loader/planner.h"

namespace headrace {

/// One iteration's threads: a planner that runs ahead, and workers that do its jobs. Thread-safe.
/// Deliveries come out in order, and so do errors.
class Pipeline final : public Iterating {
 public:
  Pipeline(LoaderContext context, StepRange steps);
  ~Pipeline() override { stop(); }
  Pipeline(const Pipeline&) = delete;
  Pipeline& operator=(const Pipeline&) = delete;

  /// The next delivery, if it is ready.
  std::optional<Delivery> try_pop();
  void wait(std::chrono::milliseconds timeout) override;
  void stop() override;

 private:
  struct Task {
    Job* job;
    size_t index;
    /// How many deliveries, up to its own, are waiting to be taken.
    size_t reach = 0;
  };

  void plan();
  bool may_plan() const;
  void supply(std::shared_ptr<Job> job);

  void work();
  std::optional<Task> find_task() const;
  std::optional<Task> find_delivery_task() const;
  static std::optional<Task> free_task_of(Job& job);
  static std::exception_ptr run(Task task, io::MappedFiles& files);
  void conclude(Job& job, std::unique_lock<std::mutex>& lock);
  void finish(Job& job, std::unique_lock<std::mutex>& lock);

  bool is_front_finished() const { return !deliveries_.empty() && deliveries_.front()->unfinished == 0; }

  const LoaderContext context_;
  Shaper shaper_{context_.settings};
  /// How many are planned before any is taken.
  size_t first_deliveries_;
  std::unique_ptr<Planner> planner_;

  std::mutex mutex_;
  std::condition_variable planner_has_room_;
  std::condition_variable has_task_;
  std::condition_variable front_finished_;
  /// Planned and not yet taken, in order.
  std::deque<std::shared_ptr<Job>> deliveries_;
  /// Chunks for assembly that are not yet decoded. The planner bounds them, so they run as soon as they can.
  std::deque<std::shared_ptr<Job>> supplies_;
  int64_t planned_bytes_ = 0;
  int64_t deliveries_taken_ = 0;
  /// How far ahead the threads have lately had to go to find work.
  size_t needed_reach_ = 0;
  bool is_stopped_ = false;

  std::once_flag stopped_once_;
  ThreadPool planner_thread_;
  ThreadPool workers_;
};

}  // namespace headrace
