#include "headrace/loader/scan/crew.h"

#include <utility>

#include "headrace/base/error.h"

namespace headrace {
namespace {

constexpr int kWaiterThreads = 32;
// The loop waits at most this many times before all is read ahead.
constexpr int kMostRestraint = 4;

/// What the node's ranks read between them.
int64_t working_set_of(const ScanPlan& plan) {
  const World& world = plan.settings.world;
  int64_t bytes = 0;
  for (const ScanStream& stream : plan.streams) bytes += stream.line.bytes() / world.size * world.local_size;
  return bytes;
}

}  // namespace

Crew::Crew(std::shared_ptr<const ScanPlan> plan, ScanResources resources, std::shared_ptr<BufferPool> pool)
    : plan_(std::move(plan)),
      resources_(std::move(resources)),
      pool_(std::move(pool)),
      sessions_({.mode = plan_->settings.io,
                 .pool = pool_.get(),
                 .counters = &counters().storage,
                 .working_set_bytes = working_set_of(*plan_),
                 .cache = plan_->settings.cache,
                 .run = plan_->run}),
      may_hold_back_(!plan_->settings.pack && !plan_->settings.prefetch),
      waiters_("headrace-open", kWaiterThreads),
      workers_("headrace-decode", plan_->threads) {
  for (const ScanStream& stream : plan_->streams) {
    sessions_.add(stream.given.dataset);
    shared_runs_.emplace_back(stream.given.dataset, sessions_.of(stream.given.dataset), *pool_);
    if (stream.is_remote || stream.given.view) may_hold_back_ = false;
  }
}

void Crew::hold_back() {
  if (std::exchange(may_hold_back_, false)) restraint_ = kMostRestraint;
}

void Crew::hurry() {
  if (int restraint = restraint_; restraint > 0) restraint_.compare_exchange_strong(restraint, restraint - 1);
}

void Crew::stop() {
  cancel();
  sessions_.stop();
  waiters_.stop();
  workers_.stop();
}

void fail_stopped() { fail(ErrorKind::Usage, "the loader was stopped"); }

}  // namespace headrace
