#include "headrace/loader/forecast.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

#include "headrace/io/node_cache.h"
#include "headrace/order/fractions.h"

namespace headrace {
namespace {

// Many lanes average out within few steps.
constexpr int64_t kLaneStepsSampled = 256;
// Smaller blocks would mix no better, and take long to list.
constexpr int64_t kMostBlocksInShard = 4096;

/// Of the blocks that hold some of a stretch.
int64_t stored_bytes(const StreamShape& stream, const Line& line, Rows stretch) {
  int64_t bytes = 0;
  for (const auto& [shard, rows] : line.cut(stretch)) {
    const int64_t shard_rows = stream.shard_rows[shard];
    const int64_t end = std::min(round_up(rows.end(), stream.block_rows), shard_rows);
    bytes += part_start(end - round_down(rows.first, stream.block_rows), shard_rows, stream.shard_bytes[shard]);
  }
  return bytes;
}

/// What some neighbouring lanes read of a stream in an epoch.
int64_t bytes_read(const Schedule& schedule, const StreamShape& stream, size_t index, const Seat& seat) {
  int64_t first = INT64_MAX;
  int64_t end = 0;
  int64_t rows_read = 0;
  for (int64_t lane = seat.first_lane; lane < seat.end_lane; ++lane) {
    const Share share = schedule.share(0, lane, index);
    if (share.size() == 0) continue;
    first = std::min(first, share.stretch().first);
    end = share.stretch().end();
    // A sample stops early, at the end of a window and of a block.
    const int64_t window = std::max(schedule.settings().windowings[index].window_rows, stream.block_rows);
    rows_read += std::min(round_up(share.size(), window), share.stretch().count);
  }
  if (rows_read == 0) return 0;
  const int64_t rows = end - first;
  return part_start(std::min(rows_read, rows), rows, stored_bytes(stream, schedule.line(index), {first, rows}));
}

/// How many of some places of a pass each shard fills.
std::map<size_t, int64_t> rows_by_shard(const PassOrder& order, int64_t block_rows, Rows places) {
  std::map<size_t, int64_t> rows;
  const PassOrder::GroupPlace start = order.find(places.first);
  int64_t place = places.first - start.rows_into;
  for (size_t group = start.group; place < places.end(); ++group) {
    std::vector<Piece> blocks;
    for (size_t i = order.group_start(group); i < order.group_start(group + 1); ++i) {
      const auto& [shard, part] = order.shards()[i];
      const int64_t stride = std::max(block_rows, part.count / kMostBlocksInShard);
      for (int64_t row = part.first; row < part.end(); row += blocks.back().rows.count) {
        const int64_t count = std::min(round_up(row + 1, stride), part.end()) - row;
        blocks.push_back({shard, static_cast<size_t>(row / stride), {0, count}});
      }
    }
    for (const Piece& piece : order.order_pieces(group, blocks)) {
      const int64_t overlap = std::min(place + piece.rows.count, places.end()) - std::max(place, places.first);
      if (overlap > 0) rows[piece.shard] += overlap;
      place += piece.rows.count;
    }
  }
  return rows;
}

/// That none of `drawn` rows of a window is one of `some` of them.
double chance_of_missing(int64_t some, int64_t drawn, int64_t window) {
  if (some + drawn > window) return 0;
  double chance = 1;
  for (int64_t i = 0; i < std::min(some, drawn) && chance > 1e-6; ++i) {
    chance *= 1 - static_cast<double>(std::max(some, drawn)) / static_cast<double>(window - i);
  }
  return chance;
}

/// Multiplies each shard's chance of being missed by that of these rows of a lane.
void note_draws(const Schedule& schedule, const StreamShape& stream, size_t index, const Share& share, Rows positions,
                std::map<size_t, double>& missed) {
  const OrderSettings& settings = schedule.settings();
  // Further passes over the same stretch bring no new shard.
  const int64_t end = positions.first + std::min(positions.count, 2 * share.stretch().count);
  for (int64_t position = positions.first; position < end;) {
    const Pass pass = share.pass_at(position);
    const PassOrder order(settings, index, schedule.line(index), pass);
    Rows window{pass.places.first, std::min(pass.places.count, end - position)};
    const Rows wanted = window;
    if (settings.shuffle == Shuffle::Rows) window = order.window_at(wanted.first).places;
    const int64_t drawn = std::min(wanted.end(), window.end()) - wanted.first;
    for (const auto& [shard, rows] : rows_by_shard(order, stream.block_rows, window)) {
      missed.try_emplace(shard, 1).first->second *= chance_of_missing(rows, drawn, window.count);
    }
    position += drawn;
  }
}

double expect_shards(const Schedule& schedule, std::span<const StreamShape> streams, int64_t step) {
  std::vector<std::map<size_t, double>> missed(streams.size());
  for (int64_t lane = 0; lane < schedule.settings().lanes; ++lane) {
    const std::vector<int64_t> before = schedule.taken(lane, {0, step});
    const std::vector<int64_t> after = schedule.taken(lane, {0, step + 1});
    for (size_t i = 0; i < streams.size(); ++i) {
      note_draws(schedule, streams[i], i, schedule.share(0, lane, i), {before[i], after[i] - before[i]}, missed[i]);
    }
  }
  double shards = 0;
  for (const auto& stream : missed) {
    for (const auto& [shard, chance] : stream) shards += 1 - chance;
  }
  return shards;
}

}  // namespace

// Decoded windows live in memory, so the cache must keep only what is read more than once.
int64_t least_cache_bytes(const StreamShape& stream, size_t index, const OrderSettings& order, const World& world) {
  if (stream.shard_rows.empty() || order.phases.back().rows[index] == 0) return 0;
  const int64_t rows = stream.rows();
  const Windowing& windowing = order.windowings[index];
  // The block being read, and one on each border.
  int64_t lane_rows = stream.block_rows * (order.lanes > 1 ? 3 : 1);
  // A track may end in the block that the next one began in.
  if (windowing.cuts(stream.block_rows)) lane_rows += windowing.tracks() * stream.block_rows;
  // Ranks that share a lane are a window or two apart, which must fit in the part of the cache that is spared.
  if (order.lanes % world.size != 0)
    lane_rows += io::NodeCache::kRecentShare * 2 * std::max(windowing.window_rows, order.lane_slots());
  const int64_t lanes = std::ranges::max(seats_of_nodes(order, world), {}, &Seat::lanes).lanes();
  const int64_t all_rows = part_start(lanes, order.lanes, rows) + 2 * stream.block_rows;
  const int64_t needed = lane_rows > all_rows / lanes ? all_rows : lane_rows * lanes;
  return part_start(std::min(needed, rows), rows, stream.bytes());
}

double lane_duplication(const OrderSettings& order, const World& world) {
  int64_t lanes = 0;
  for (const Seat& seat : seats_of_nodes(order, world)) lanes += seat.lanes();
  return static_cast<double>(lanes) / static_cast<double>(order.lanes);
}

Forecast Forecast::make(std::span<const StreamShape> streams, const LoaderSettings& settings) {
  const std::shared_ptr<const Schedule> schedule = make_schedule(streams, choose_order(streams, settings));
  Forecast forecast{.order = schedule->settings(), .steps = schedule->count_steps(0, 1).value_or(0)};
  const std::vector<Seat> nodes = seats_of_nodes(forecast.order, settings.world);
  forecast.node_bytes.resize(nodes.size());
  for (size_t i = 0; i < streams.size(); ++i) {
    forecast.shards += std::ssize(streams[i].shard_rows);
    forecast.bytes += bytes_read(*schedule, streams[i], i, Seat(forecast.order, 0, 1, 1));
    for (size_t node = 0; node < nodes.size(); ++node) {
      forecast.node_bytes[node] += bytes_read(*schedule, streams[i], i, nodes[node]);
    }
    forecast.least_cache_bytes += headrace::least_cache_bytes(streams[i], i, forecast.order, settings.world);
  }
  const int64_t full_steps = schedule->leg_at({}).mix->full_steps();
  const int64_t steps = full_steps > 0 ? full_steps : forecast.steps;
  const int64_t sampled = std::min(steps, ceil_div(kLaneStepsSampled, std::max<int64_t>(forecast.order.lanes, 8)));
  for (int64_t sample = 0; sample < sampled; ++sample) {
    const int64_t step = golden_point(sample + 1, steps);
    forecast.shards_per_batch += expect_shards(*schedule, streams, step) / static_cast<double>(sampled);
  }
  return forecast;
}

}  // namespace headrace
