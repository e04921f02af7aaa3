#pragma once

#include <cstdint>
#include <exception>
#include <memory>
#include <vector>

#include "headrace/loader/delivery.h"

namespace headrace {

/// Tasks that may run at the same time.
class Work {
 public:
  virtual ~Work() = default;
  virtual size_t count_tasks() const = 0;
  virtual void run(size_t task) = 0;
};

/// Work for the pipeline. It makes either a delivery, or a chunk that deliveries are assembled from.
struct Job {
  enum class TaskState : uint8_t { Waiting, Running, Done };

  explicit Job(std::unique_ptr<Work> to_do)
      : work(std::move(to_do)), tasks(work->count_tasks(), TaskState::Waiting), unfinished(tasks.size()) {}
  /// A failure to plan, which takes its turn like any other.
  explicit Job(std::exception_ptr failure) : error(std::move(failure)) {}

  std::unique_ptr<Work> work;
  /// Each task waits for the same task of this job, whose cursors it takes over.
  std::shared_ptr<const Job> follows;
  /// Every task waits for all of these.
  std::vector<std::shared_ptr<const Job>> inputs;
  /// An input that is in no queue, and runs when this job is within reach. It opens the block in which this one ends.
  std::shared_ptr<Job> opening;
  /// Estimates of its result, and of the cursors that it opens and keeps.
  int64_t bytes = 0;
  int64_t cursor_bytes = 0;
  Delivery delivery;
  /// What it decodes, if that is a chunk. Null once it is finished.
  std::shared_ptr<const std::vector<Array>> chunk;

  // The pipeline's lock guards the rest.
  std::vector<TaskState> tasks;
  size_t unfinished = 0;
  bool is_started = false;
  /// That of the first task to fail, by their order.
  std::exception_ptr error;
  size_t failed_task = 0;
  /// Those that it has read in place or, once it is finished, those in which its chunk still lies.
  io::MappedFiles files;
};

}  // namespace headrace
