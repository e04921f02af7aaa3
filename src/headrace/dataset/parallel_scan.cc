#include "headrace/dataset/parallel_scan.h"

#include <algorithm>

#include "headrace/io/url.h"

namespace headrace {
namespace {

constexpr size_t kRoundPortionsForThread = 8;
constexpr size_t kMostRoundPortions = 64;
/// Of a stretch whose turn has not come.
constexpr size_t kMostEarlyPortions = 4;

}  // namespace

ParallelScan::ParallelScan(Dataset dataset, std::vector<Stretch> stretches, const ScanOptions& options, int threads)
    : dataset_(std::move(dataset)),
      stretches_(std::move(stretches)),
      options_(options),
      threads_(std::max(threads, 1)),
      session_(dataset_.storage(), IoMode::Auto, dataset_.cache()),
      skipped_(dataset_.skip_bad()) {
  for (const Stretch stretch : stretches_) check_stretch(dataset_, stretch);
}

std::optional<Batch> ParallelScan::next(const Poll& poll) {
  while (!open_.empty() || next_stretch_ < stretches_.size()) {
    if (open_.empty() || (open_.front().results.empty() && !open_.front().has_ended)) run_round(poll);
    std::deque<Result>& results = open_.front().results;
    if (results.empty()) {
      open_.pop_front();
      continue;
    }
    if (results.front().error) std::rethrow_exception(results.front().error);
    Batch batch = std::move(results.front().batch);
    results.pop_front();
    return batch;
  }
  return std::nullopt;
}

int64_t ParallelScan::bytes_of(Stretch stretch) const {
  return share_of(dataset_.file(stretch.file).size, stretch.end - stretch.begin);
}

void ParallelScan::run_round(const Poll& poll) {
  if (poll) poll();
  int64_t bytes = 0;
  for (const OpenStretch& open : open_) bytes += bytes_of(open.stretch);
  while (next_stretch_ < stretches_.size() && open_.size() < round_portions_ &&
         bytes < static_cast<int64_t>(round_portions_) * kMiB) {
    bytes += bytes_of(open_.emplace_back(stretches_[next_stretch_++]).stretch);
  }
  // All threads start on the first stretch, and then take one each.
  const size_t on_first = std::min<size_t>(threads_, round_portions_);
  const auto work = [&](size_t task) {
    const bool is_first = task < on_first;
    work_on(open_[is_first ? 0 : task - on_first + 1], is_first ? round_portions_ : kMostEarlyPortions);
  };
  const bool is_remote = is_url(dataset_.file(open_.front().stretch.file).path);
  parallel_for(on_first + open_.size() - 1, is_remote ? kRemoteThreads : threads_, work, poll);
  round_portions_ = std::min({4 * round_portions_, kRoundPortionsForThread * threads_, kMostRoundPortions});
}

void ParallelScan::work_on(OpenStretch& open, size_t results) {
  for (;;) {
    std::unique_lock lock(open.mutex);
    if (open.has_ended || open.results.size() >= results) return;
    Result& result = open.results.emplace_back();
    try {
      if (!open.scanner) open.scanner = scan(dataset_, open.stretch, options_, session_.session(), session_.pool());
      const std::unique_ptr<Portion> portion = open.scanner->next();
      if (!portion) {
        open.results.pop_back();
        open.has_ended = true;
        open.scanner = nullptr;
        return;
      }
      lock.unlock();
      result.batch = portion->decode(skipped_);
    } catch (...) {
      if (!lock) lock.lock();
      result.error = std::current_exception();
      open.has_ended = true;
    }
  }
}

}  // namespace headrace
