#include "headrace/loader/scan/census.h"

#include <algorithm>
#include <numeric>

#include "headrace/loader/scan/lane.h"

namespace headrace {
namespace {

bool epochs_are_alike(const ScanPlan& plan) {
  const auto has_repeat = [](const ScanStream& stream) { return stream.given.weight.repeat.has_value(); };
  return !plan.is_shuffled() || plan.has_proportions ||
         (!plan.settings.pack && std::ranges::none_of(plan.streams, has_repeat));
}

}  // namespace

const std::vector<int64_t>& Census::rows_in(Crew& crew, int64_t epoch) {
  if (epochs_are_alike(crew.plan())) epoch = 0;
  {
    const std::scoped_lock lock(mutex_);
    if (const auto found = rows_.find(epoch); found != rows_.end()) return found->second;
  }
  std::vector<int64_t> rows(crew.plan().order.lanes);
  for (int64_t lane = 0; lane < std::ssize(rows); ++lane) rows[lane] = Lane(crew, epoch, lane, {}).count_round();
  const std::scoped_lock lock(mutex_);
  return rows_.try_emplace(epoch, std::move(rows)).first->second;
}

int64_t Census::steps_in(Crew& crew, int64_t epoch) {
  const OrderSettings& order = crew.plan().order;
  const std::vector<int64_t>& rows = rows_in(crew, epoch);
  const bool drops = order.last_batch == LastBatch::Drop;
  if (crew.plan().has_proportions) {
    const int64_t total = std::reduce(rows.begin(), rows.end());
    return drops ? total / order.global_batch_size : ceil_div(total, order.global_batch_size);
  }
  return drops ? std::ranges::min(rows) / order.lane_slots() : ceil_div(std::ranges::max(rows), order.lane_slots());
}

int64_t Census::steps_in_loop(Crew& crew, int64_t first_epoch) {
  const int64_t epochs = crew.plan().settings.epochs.value_or(0);
  if (epochs > 0 && epochs_are_alike(crew.plan())) return steps_in(crew, first_epoch) * epochs;
  int64_t steps = 0;
  for (int64_t epoch = 0; epoch < epochs; ++epoch) steps += steps_in(crew, first_epoch + epoch);
  return steps;
}

}  // namespace headrace
