#include "headrace/loader/scan/crew.h"

#include <map>

#include "headrace/base/error.h"

namespace headrace {
namespace {

constexpr int kFetcherThreads = 4;
constexpr int kWaiterThreads = 32;

}  // namespace

Crew::Crew(std::shared_ptr<const ScanPlan> plan, ScanResources resources, std::shared_ptr<BufferPool> pool)
    : plan_(std::move(plan)),
      resources_(std::move(resources)),
      pool_(std::move(pool)),
      fetchers_("headrace-read", kFetcherThreads),
      waiters_("headrace-open", kWaiterThreads),
      workers_("headrace-decode", plan_->threads) {
  const LoaderSettings& settings = plan_->settings;
  ReadOptions options{
      .mode = settings.io,
      .pool = pool_.get(),
      .counters = &counters().storage,
      .in_background = [this](std::function<void()> job) { fetchers_.submit(std::move(job)); },
      .cache = settings.cache,
      .run = plan_->run,
  };
  for (const ScanStream& stream : plan_->streams) {
    options.working_set_bytes += stream.line.bytes() / settings.world.size * settings.world.local_size;
  }
  std::map<const Storage*, std::shared_ptr<ReadSession>> started;
  for (const ScanStream& stream : plan_->streams) {
    const Dataset& dataset = stream.given.dataset;
    std::shared_ptr<ReadSession>& session = started[&dataset.storage()];
    if (!session) session = dataset.storage().start_reading(options);
    sessions_.push_back(session);
    is_remote_.push_back(dataset.is_remote());
  }
}

void Crew::cancel() {
  for (const auto& session : sessions_) session->cancel();
}

void Crew::stop() {
  cancel();
  // A job that waits for a fetch is woken when that is dropped.
  for (ThreadPool* threads : {&fetchers_, &waiters_, &workers_}) threads->stop();
}

void fail_stopped() { fail(ErrorKind::Usage, "the loader was stopped"); }

}  // namespace headrace
