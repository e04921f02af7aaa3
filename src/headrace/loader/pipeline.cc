#include "headrace/loader/pipeline.h"

#include <algorithm>

namespace headrace {
namespace {

constexpr size_t kMostPlannedChunks = 256;

}  // namespace

Pipeline::Pipeline(LoaderContext context, StepRange steps)
    : context_(std::move(context)),
      planner_(std::make_unique<Planner>(context_, steps)),
      planner_thread_("headrace-plan", 1),
      workers_("headrace-decode", context_.sizing.threads) {
  try {
    planner_thread_.submit([this] { plan(); });
    for (int i = 0; i < context_.sizing.threads; ++i) workers_.submit([this] { work(); });
  } catch (...) {
    stop();
    throw;
  }
}

void Pipeline::stop() {
  std::call_once(stopped_once_, [this] {
    {
      const std::scoped_lock lock(mutex_);
      is_stopped_ = true;
    }
    planner_->cancel();
    planner_has_room_.notify_all();
    has_task_.notify_all();
    front_finished_.notify_all();
    planner_thread_.stop();
    workers_.stop();
    // Nobody looks at the jobs once the pipeline is stopped.
    jobs_.clear();
    planner_.reset();
  });
}

std::optional<Batch> Pipeline::try_pop() {
  std::unique_lock lock(mutex_);
  if (is_stopped_ || !is_front_finished() || jobs_.front().error) return std::nullopt;
  Batch batch = std::move(jobs_.front().batch);
  planned_bytes_ -= jobs_.front().bytes;
  jobs_.pop_front();
  ++delivered_chunks_;
  // The planner is woken to make several chunks at a time.
  const bool is_running_low = planned_bytes_ <= context_.sizing.plan_bytes * 2 / 3 || jobs_.size() <= 2;
  const bool wakes_planner = is_running_low && jobs_.size() <= kMostPlannedChunks * 2 / 3 && may_plan();
  const bool wakes_worker = find_task().has_value();
  lock.unlock();
  if (wakes_worker) has_task_.notify_one();
  if (wakes_planner) planner_has_room_.notify_one();
  return batch;
}

void Pipeline::wait(std::chrono::milliseconds timeout) {
  std::unique_lock lock(mutex_);
  front_finished_.wait_for(lock, timeout, [this] { return is_stopped_ || is_front_finished(); });
  if (!is_stopped_ && is_front_finished() && jobs_.front().error) std::rethrow_exception(jobs_.front().error);
}

bool Pipeline::may_plan() const {
  // It starts slowly, so that planning far ahead does not delay the first batch.
  const size_t most = std::min<size_t>(kMostPlannedChunks, 2 + 8 * delivered_chunks_ + context_.sizing.ready_chunks);
  return jobs_.size() < 2 || (jobs_.size() < most && planned_bytes_ < context_.sizing.plan_bytes);
}

void Pipeline::plan() {
  for (bool has_failed = false; !has_failed;) {
    Job job;
    try {
      std::optional<Chunk> chunk = planner_->next();
      if (!chunk) return;
      job = make_job(*std::move(chunk));
    } catch (...) {
      job.error = std::current_exception();
      has_failed = true;
    }
    std::unique_lock lock(mutex_);
    planned_bytes_ += job.bytes;
    jobs_.push_back(std::move(job));
    if (has_failed) front_finished_.notify_all();
    if (find_task()) has_task_.notify_one();
    planner_has_room_.wait(lock, [this] { return is_stopped_ || may_plan(); });
    if (is_stopped_) return;
  }
}

Pipeline::Job Pipeline::make_job(Chunk chunk) const {
  Job job;
  job.continues = chunk.continues;
  job.bytes = chunk.bytes;
  job.arrays = std::make_shared<std::vector<Array>>(context_.profile.columns.size());
  job.batch = {context_.dataset.schema(), job.arrays, 0, chunk.real_rows + chunk.padding_rows, chunk.real_rows};
  job.tasks.assign(context_.sizing.group_ends.size(), TaskState::Waiting);
  job.unfinished = job.tasks.size();
  job.columns = std::make_unique<ChunkColumns>(context_, std::move(chunk));
  return job;
}

// The oldest task that can run. Chunks past the ready ones start only while the consumer's next is unfinished.
std::optional<Pipeline::Task> Pipeline::find_task() {
  const Sizing& sizing = context_.sizing;
  size_t reach = sizing.ready_chunks;
  if (!is_front_finished()) reach = sizing.needs_parallel_chunks ? kMostPlannedChunks : reach + 1;
  int64_t bytes = 0;
  const Job* before = nullptr;
  for (Job& job : jobs_) {
    bytes += job.bytes;
    // A chunk that carries on with no cursors opens a set of its own.
    if (before != nullptr && !job.continues && sizing.keeps_cursors) bytes += context_.profile.cursor_bytes;
    if (!job.is_started && before != nullptr && (reach == 0 || bytes > sizing.decode_bytes)) break;
    reach -= static_cast<size_t>(reach > 0);
    for (size_t group = 0; job.unfinished > 0 && group < job.tasks.size(); ++group) {
      const bool is_free = !job.continues || before == nullptr || before->tasks[group] == TaskState::Done;
      if (job.tasks[group] == TaskState::Waiting && is_free) return Task{&job, group};
    }
    before = &job;
  }
  return std::nullopt;
}

void Pipeline::work() {
  std::unique_lock lock(mutex_);
  while (!is_stopped_) {
    const std::optional<Task> task = find_task();
    if (!task) {
      has_task_.wait(lock);
      continue;
    }
    Job& job = *task->job;
    job.is_started = true;
    job.tasks[task->group] = TaskState::Running;
    const bool wakes_worker = find_task().has_value();
    lock.unlock();
    if (wakes_worker) has_task_.notify_one();
    const std::exception_ptr error = run(*task);
    lock.lock();

    if (error && (!job.error || task->group < job.failed_group)) {
      job.error = error;
      job.failed_group = task->group;
    }
    job.tasks[task->group] = TaskState::Done;
    if (--job.unfinished > 0) continue;
    std::unique_ptr<ChunkColumns> blocks = std::move(job.columns);
    const bool is_front = &job == &jobs_.front();
    lock.unlock();
    if (is_front) front_finished_.notify_all();
    blocks.reset();
    lock.lock();
  }
}

std::exception_ptr Pipeline::run(Task task) const {
  const ScopedTimer timer(context_.counters->decode);
  const std::vector<size_t>& ends = context_.sizing.group_ends;
  try {
    for (size_t column = task.group == 0 ? 0 : ends[task.group - 1]; column < ends[task.group]; ++column) {
      (*task.job->arrays)[column] = task.job->columns->decode(column);
    }
  } catch (...) {
    return std::current_exception();
  }
  return nullptr;
}

}  // namespace headrace
