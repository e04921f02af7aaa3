#include "headrace/loader/scan/forecast.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "headrace/loader/streams.h"

namespace headrace {
namespace {

std::vector<int64_t> estimate_epoch_rows(const ScanPlan& plan) {
  std::vector<StreamShape> shapes;
  shapes.reserve(plan.streams.size());
  for (const ScanStream& stream : plan.streams) {
    shapes.push_back({stream.label, stream.given.weight, {estimate_rows(stream.given.dataset)}});
  }
  return epoch_rows(shapes);
}

/// A lane's rows of a stream are drawn evenly from the files of its tracks.
double count_shards_in_batch(const ScanPlan& plan, std::span<const int64_t> rows) {
  const double all_rows = std::max(std::reduce(rows.begin(), rows.end(), 0.0), 1.0);
  double total = 0;
  for (size_t i = 0; i < rows.size(); ++i) {
    const ByteLine& line = plan.streams[i].line;
    const double draws = static_cast<double>(rows[i]) / all_rows * static_cast<double>(plan.order.lane_slots());
    const int64_t tracks = plan.order.shuffle == Shuffle::Rows ? plan.sizes.tracks : 1;
    double shards = 0;
    for (int64_t lane = 0; lane < plan.order.lanes; ++lane) {
      const auto files = static_cast<double>(std::min(std::ssize(line.share(lane, 0, Stretch::kWhole, 1)), tracks));
      if (files > 0) shards += std::min(files * (1 - std::pow(1 - 1 / files, draws)), draws);
    }
    total += std::min(shards, static_cast<double>(line.count_files()));
  }
  return total;
}

}  // namespace

std::vector<int64_t> bytes_of_nodes(const ScanPlan& plan) {
  std::vector<int64_t> nodes;
  for (const Seat& seat : seats_of_nodes(plan.order, plan.settings.world)) {
    int64_t& bytes = nodes.emplace_back();
    for (const ScanStream& stream : plan.streams) bytes += stream.line.bytes_read(seat.first_lane, seat.end_lane);
  }
  return nodes;
}

Forecast forecast_scan(const ScanPlan& plan) {
  Forecast forecast{.order = plan.order, .node_bytes = bytes_of_nodes(plan), .is_estimate = true};
  const std::vector<int64_t>& rows = forecast.order.phases.back().rows = estimate_epoch_rows(plan);
  forecast.steps = ceil_div(std::reduce(rows.begin(), rows.end()), plan.order.global_batch_size);
  for (const ScanStream& stream : plan.streams) {
    forecast.bytes += stream.line.bytes();
    forecast.shards += stream.line.count_files();
  }
  const int64_t lanes = seats_of_nodes(plan.order, plan.settings.world)[0].lanes();
  const int64_t tracks = lanes * std::ssize(plan.streams) * plan.sizes.tracks;
  forecast.least_cache_bytes = std::min(2 * tracks * ScanOptions().ahead_bytes, std::ranges::max(forecast.node_bytes));
  forecast.shards_per_batch = count_shards_in_batch(plan, rows);
  return forecast;
}

}  // namespace headrace
