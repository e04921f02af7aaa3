#include "headrace/loader/pipeline.h"

#include <algorithm>
#include <ranges>
#include <utility>

namespace headrace {
namespace {

constexpr size_t kMostPlannedDeliveries = 256;
// The threads fall back this slowly to keeping only the ready deliveries, once the loop no longer waits for them.
constexpr int64_t kDeliveriesToForgetOne = 4;
constexpr int64_t kMostFirstBytes = 128 * kMiB;
// A store's link would stand idle for the round trips of a single block.
constexpr int64_t kFirstRemoteBytes = 64 * kMiB;

// Threads that cannot share a block each need one from the start.
int64_t bytes_to_occupy_threads(const LoaderContext& context) {
  if (!context.sizing.overlaps_deliveries) return 0;
  const Profile& profile = context.source(0).profile;
  const double bytes = static_cast<double>(profile.block_rows) * profile.row_bytes * (context.sizing.threads - 1);
  return static_cast<int64_t>(std::min(bytes, static_cast<double>(kMostFirstBytes)));
}

size_t count_first_deliveries(const LoaderContext& context) {
  const Sizing& sizing = context.sizing;
  const bool is_remote = std::ranges::any_of(context.streams->sources, &StreamSource::is_remote);
  const int64_t bytes = is_remote ? std::min(kFirstRemoteBytes, sizing.burst_bytes) : 0;
  const size_t least = 2 + sizing.ready_deliveries + bytes_to_occupy_threads(context) / sizing.delivery_bytes;
  return std::max<size_t>(least, bytes / sizing.delivery_bytes);
}

}  // namespace

Pipeline::Pipeline(LoaderContext context, StepRange steps)
    : context_(std::move(context)),
      first_deliveries_(count_first_deliveries(context_)),
      planner_(
          std::make_unique<Planner>(context_, steps, [this](std::shared_ptr<Job> job) { supply(std::move(job)); })),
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
    // Nobody looks at the jobs once the pipeline is stopped. The oldest go last, so that no long chain unwinds at once.
    for (auto* jobs : {&deliveries_, &supplies_}) {
      while (!jobs->empty()) jobs->pop_back();
    }
    planner_.reset();
  });
}

std::optional<Delivery> Pipeline::try_pop() {
  std::unique_lock lock(mutex_);
  if (is_stopped_ || !is_front_finished() || deliveries_.front()->error) return std::nullopt;
  Delivery delivery = std::exchange(deliveries_.front()->delivery, {});
  planned_bytes_ -= deliveries_.front()->bytes;
  deliveries_.pop_front();
  if (++deliveries_taken_ % kDeliveriesToForgetOne == 0 && needed_reach_ > 0) --needed_reach_;
  // The planner is woken to make several at a time.
  const bool is_running_low = planned_bytes_ <= context_.sizing.plan_bytes * 2 / 3 || deliveries_.size() <= 2;
  const bool wakes_planner = is_running_low && deliveries_.size() <= kMostPlannedDeliveries * 2 / 3 && may_plan();
  const bool wakes_worker = find_task().has_value();
  lock.unlock();
  if (wakes_worker) has_task_.notify_one();
  if (wakes_planner) planner_has_room_.notify_one();
  return delivery;
}

void Pipeline::wait(std::chrono::milliseconds timeout) {
  std::unique_lock lock(mutex_);
  front_finished_.wait_for(lock, timeout, [this] { return is_stopped_ || is_front_finished(); });
  if (!is_stopped_ && is_front_finished() && deliveries_.front()->error) {
    std::rethrow_exception(deliveries_.front()->error);
  }
}

bool Pipeline::may_plan() const {
  // It starts slowly, so that planning far ahead does not delay the first batch.
  const size_t most = std::min<size_t>(kMostPlannedDeliveries, first_deliveries_ + 8 * deliveries_taken_);
  return deliveries_.size() < 2 || (deliveries_.size() < most && planned_bytes_ < context_.sizing.plan_bytes);
}

void Pipeline::plan() {
  for (bool has_failed = false; !has_failed;) {
    std::shared_ptr<Job> job;
    try {
      job = planner_->next();
      if (!job) return;
    } catch (...) {
      job = std::make_shared<Job>(std::current_exception());
      has_failed = true;
    }
    std::unique_lock lock(mutex_);
    planned_bytes_ += job->bytes;
    deliveries_.push_back(std::move(job));
    if (has_failed) front_finished_.notify_all();
    if (find_task()) has_task_.notify_one();
    planner_has_room_.wait(lock, [this] { return is_stopped_ || may_plan(); });
    if (is_stopped_) return;
  }
}

void Pipeline::supply(std::shared_ptr<Job> job) {
  {
    const std::scoped_lock lock(mutex_);
    supplies_.push_back(std::move(job));
  }
  has_task_.notify_one();
}

std::optional<Pipeline::Task> Pipeline::free_task_of(Job& job) {
  if (job.unfinished == 0) return std::nullopt;
  if (job.opening && job.opening->unfinished > 0) return free_task_of(*job.opening);
  // The latest input is the likeliest to be unfinished.
  const auto is_unfinished = [](const std::shared_ptr<const Job>& input) { return input->unfinished > 0; };
  if (!job.is_started && std::ranges::any_of(std::views::reverse(job.inputs), is_unfinished)) return std::nullopt;
  for (size_t index = 0; index < job.tasks.size(); ++index) {
    const bool is_free = !job.follows || job.follows->tasks[index] == Job::TaskState::Done;
    if (job.tasks[index] == Job::TaskState::Waiting && is_free) return Task{&job, index};
  }
  return std::nullopt;
}

// The oldest task that can run. Deliveries past the ready ones run only while the consumer's next is unfinished,
// or lately was: the threads would otherwise idle each time that it takes a block which they made ahead.
std::optional<Pipeline::Task> Pipeline::find_delivery_task() const {
  const Sizing& sizing = context_.sizing;
  size_t reach = std::max(sizing.ready_deliveries, needed_reach_);
  if (!is_front_finished()) reach = sizing.overlaps_deliveries ? kMostPlannedDeliveries : reach + 1;
  int64_t bytes = 0;
  size_t passed = 0;
  for (const std::shared_ptr<Job>& job : deliveries_) {
    const bool is_front = passed++ == 0;
    bytes += job->bytes + (is_front ? 0 : job->cursor_bytes);
    if (passed > reach || (!job->is_started && !is_front && bytes > sizing.decode_bytes)) break;
    if (const std::optional<Task> task = free_task_of(*job)) return Task{task->job, task->index, passed};
  }
  return std::nullopt;
}

std::optional<Pipeline::Task> Pipeline::find_task() const {
  std::optional<Task> task = find_delivery_task();
  for (auto job = supplies_.begin(); !task && job != supplies_.end(); ++job) task = free_task_of(**job);
  return task;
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
    if (context_.sizing.overlaps_deliveries && !is_front_finished()) {
      needed_reach_ = std::max(needed_reach_, task->reach + context_.sizing.ready_deliveries);
    }
    job.tasks[task->index] = Job::TaskState::Running;
    const bool wakes_worker = find_task().has_value();
    lock.unlock();
    if (wakes_worker) has_task_.notify_one();
    io::MappedFiles files;
    const std::exception_ptr error = run(*task, files);
    lock.lock();

    job.files.add(files);
    if (error && (!job.error || task->index < job.failed_task)) {
      job.error = error;
      job.failed_task = task->index;
    }
    job.tasks[task->index] = Job::TaskState::Done;
    if (job.unfinished == 1) conclude(job, lock);
    if (--job.unfinished == 0) finish(job, lock);
  }
}

// The inputs are finished, so their errors and files no longer change.
std::exception_ptr Pipeline::run(Task task, io::MappedFiles& files) {
  for (const std::shared_ptr<const Job>& input : task.job->inputs) {
    if (input->error) return input->error;
    files.add(input->files);
  }
  try {
    const io::MappedReading reading(files);
    task.job->work->run(task.index);
  } catch (...) {
    return std::current_exception();
  }
  return nullptr;
}

// On the thread that finished its last task, while the columns are in cache. What follows that task may start.
void Pipeline::conclude(Job& job, std::unique_lock<std::mutex>& lock) {
  Batch chunk{.arrays = std::move(job.chunk)};
  const bool is_shaped = !job.delivery.is_empty() && shaper_.is_needed();
  if (!is_shaped && job.files.empty()) return;
  std::exception_ptr error = job.error;
  io::MappedFiles files = std::exchange(job.files, {});
  lock.unlock();
  if (is_shaped) has_task_.notify_one();
  const auto shape = [&] {
    if (error) std::rethrow_exception(error);
    if (!is_shaped) return;
    const ScopedTimer timer(context_.counters->features);
    shaper_.shape(job.delivery, *context_.pool);
  };
  try {
    io::read_in_place(shape, files);
    job.delivery.note_files(files);
    files = chunk.arrays && job.delivery.is_empty() ? files_behind({&chunk, 1}, std::move(files)) : io::MappedFiles();
  } catch (...) {
    error = std::current_exception();
  }
  chunk = {};
  lock.lock();
  job.error = error;
  job.files = std::move(files);
}

// Blocks and chunks are let go without the lock.
void Pipeline::finish(Job& job, std::unique_lock<std::mutex>& lock) {
  std::unique_ptr<Work> work = std::move(job.work);
  job.follows.reset();
  job.inputs.clear();
  job.opening.reset();
  const bool is_front = !deliveries_.empty() && &job == deliveries_.front().get();
  std::erase_if(supplies_, [finished = &job](const std::shared_ptr<Job>& supply) { return supply.get() == finished; });
  lock.unlock();
  if (is_front) front_finished_.notify_all();
  work.reset();
  lock.lock();
}

}  // namespace headrace
