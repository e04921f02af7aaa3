#pragma once

#include <chrono>
#include <condition_variable>
#include <deque>
#include <exception>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "headrace/column/batch.h"
#include "headrace/exec/thread_pool.h"
#include "headrace/loader/planner.h"

namespace headrace {

/// One iteration's threads: a planner that runs ahead, and workers that decode its chunks. Thread-safe.
/// Chunks come out in order, and so do errors.
class Pipeline {
 public:
  Pipeline(LoaderContext context, StepRange steps);
  ~Pipeline() { stop(); }
  Pipeline(const Pipeline&) = delete;
  Pipeline& operator=(const Pipeline&) = delete;

  /// The next chunk, as one long batch, if it is ready.
  std::optional<Batch> try_pop();
  /// Returns once the next chunk is ready, the pipeline is stopped or the time is up. Throws if the chunk failed.
  void wait(std::chrono::milliseconds timeout);
  /// Waits for the threads, and frees the files and memory.
  void stop();

 private:
  enum class TaskState : uint8_t { Waiting, Running, Done };

  struct Job {
    std::unique_ptr<ChunkColumns> columns;
    bool continues = false;
    int64_t bytes = 0;
    Batch batch;
    std::shared_ptr<std::vector<Array>> arrays;
    /// One for each group of columns.
    std::vector<TaskState> tasks;
    size_t unfinished = 0;
    bool is_started = false;
    /// That of the first group to fail, by column order.
    std::exception_ptr error;
    size_t failed_group = 0;
  };

  struct Task {
    Job* job;
    size_t group;
  };

  void plan();
  bool may_plan() const;
  Job make_job(Chunk chunk) const;

  void work();
  std::optional<Task> find_task();
  std::exception_ptr run(Task task) const;

  bool is_front_finished() const { return !jobs_.empty() && jobs_.front().unfinished == 0; }

  const LoaderContext context_;
  std::unique_ptr<Planner> planner_;

  std::mutex mutex_;
  std::condition_variable planner_has_room_;
  std::condition_variable has_task_;
  std::condition_variable front_finished_;
  /// Planned and not yet delivered, in order.
  std::deque<Job> jobs_;
  int64_t planned_bytes_ = 0;
  int64_t delivered_chunks_ = 0;
  bool is_stopped_ = false;

  std::once_flag stopped_once_;
  ThreadPool planner_thread_;
  ThreadPool workers_;
};

}  // namespace headrace
