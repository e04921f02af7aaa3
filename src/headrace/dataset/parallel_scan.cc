#include "headrace/dataset/parallel_scan.h"

#include <algorithm>

#include "headrace/base/thread_stop.h"
#include "headrace/io/url.h"

namespace headrace {
namespace {

constexpr int64_t kRoundPortionsForThread = 8;
constexpr int64_t kMostRoundPortions = 64;
constexpr int64_t kSmallRemoteBytes = 8 * kMiB;

ScanOptions for_rows_alone(ScanOptions options) {
  options.needs_records = false;
  return options;
}

}  // namespace

ParallelScan::ParallelScan(Dataset dataset, const std::vector<Stretch>& stretches, const ScanOptions& options,
                           int threads)
    : dataset_(std::move(dataset)),
      threads_(std::max(threads, 1)),
      session_(dataset_.storage(), IoMode::Auto, dataset_.cache()),
      skipped_(dataset_.skip_bad()),
      queue_({dataset_, legs_of(stretches, for_rows_alone(options)), session_.session(), session_.pool()}, 0,
             &ScanRoute::start,
             [this](DecodedPortion& decoded) { decoded.rows = std::exchange(decoded.portion, {})->decode(skipped_); }) {
  for (const Stretch stretch : stretches) {
    const FileStatus& file = dataset_.file(stretch.file);
    is_waited_for_.push_back(is_url(file.path) && file.size < kSmallRemoteBytes);
  }
}

std::optional<Batch> ParallelScan::next(const Poll& poll) {
  while (!queue_.is_ready()) run_round(poll);
  const std::shared_ptr<const DecodedPortion> decoded = queue_.pop();
  if (!decoded) return std::nullopt;
  leg_ = decoded->leg;
  return decoded->rows;
}

void ParallelScan::run_round(const Poll& poll) {
  if (poll) poll();
  const int64_t most_portions = std::min(kRoundPortionsForThread * threads_, kMostRoundPortions);
  const int64_t portions = std::exchange(round_portions_, std::min(4 * round_portions_, most_portions));
  queue_.reach_at_least({portions, portions == most_portions ? threads_ : 1,
                         portions == most_portions ? PortionQueue::early_portions_for(threads_) : 0});
  if (portions == 1) {
    queue_.run(queue_.claim());
    return;
  }
  const auto work = [this](size_t /*worker*/) {
    while (PortionQueue::Step* step = queue_.await_step()) {
      queue_.run(step);
      if (is_thread_stopping()) return;
    }
  };
  const int workers =
      static_cast<int>(std::min<int64_t>(is_waited_for_[leg_] ? kRemoteThreads : threads_, 4 * portions));
  parallel_for(workers, workers, work, poll);
}

}  // namespace headrace
