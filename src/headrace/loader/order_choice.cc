#include "headrace/loader/order_choice.h"

#include <algorithm>
#include <numeric>

#include "headrace/base/error.h"

namespace headrace {
namespace {

constexpr int64_t kMaxThreads = 1024;

constexpr int64_t kMostNodesServed = 64;
// Each costs a rank that serves it a window and open files.
constexpr int64_t kMostDefaultLanes = 256;

// A global batch draws on every lane's window, and one rank may hold them all.
constexpr int64_t kAllWindowsBytes = 256 * kMiB;
constexpr int64_t kLeastWindowBytes = 2 * kMiB;
constexpr int64_t kMostWindowBytes = 128 * kMiB;
constexpr int64_t kMaxDefaultWindowRows = int64_t{1} << 20;
constexpr int64_t kFewestPiecesMixed = 4;
// Bounds the list of a group's pieces, however small the window.
constexpr int64_t kMostPiecesInGroup = int64_t{1} << 16;

void check_range(const char* name, std::optional<int64_t> value, int64_t least, int64_t most = INT64_MAX) {
  if (value && *value < least) fail(ErrorKind::Usage, name, " must be at least ", least, ", not ", *value);
  if (value && *value > most) fail(ErrorKind::Usage, name, " must be at most ", most, ", not ", *value);
}

void check_ranges(const LoaderSettings& settings) {
  check_range("batch_size", settings.batch_size, 1, kMaxRowsTogether);
  check_range("the world's size", settings.world.size, 1, kMaxRowsTogether / settings.batch_size);
  check_range("the world's rank", settings.world.rank, 0, settings.world.size - 1);
  check_range("the world's local_size", settings.world.local_size, 1, settings.world.size);
  check_range("global_batch_size", settings.global_batch_size, 1, kMaxRowsTogether);
  check_range("lanes", settings.lanes, 1, kMaxLanes);
  check_range("shuffle_window", settings.shuffle_window, 1, kMaxRowsTogether);
  check_range("epochs", settings.epochs, 0);
  check_range("steps", settings.steps, 0);
  check_range("threads", settings.threads, 1, kMaxThreads);
  check_range("prefetch", settings.prefetch, 1, kMaxRowsTogether);
}

/// The fewest lanes that as many node counts as possible divide.
int64_t lanes_for(int64_t global_batch_size) {
  int64_t best = 1;
  int64_t most_served = 0;
  for (int64_t lanes = 1; lanes <= kMostDefaultLanes; ++lanes) {
    if (global_batch_size % lanes != 0) continue;
    int64_t served = 0;
    for (int64_t nodes = 1; nodes <= kMostNodesServed; ++nodes) served += static_cast<int64_t>(lanes % nodes == 0);
    if (served > most_served) best = lanes;
    most_served = std::max(most_served, served);
  }
  return best;
}

void choose_lanes(const LoaderSettings& settings, OrderSettings& order) {
  const int64_t one_each = settings.batch_size * settings.world.size;
  order.global_batch_size = settings.global_batch_size.value_or(one_each);
  if (order.global_batch_size % one_each != 0) {
    fail(ErrorKind::Usage, "global_batch_size must be a multiple of batch_size times the world's size, ",
         settings.batch_size, " x ", settings.world.size, ", and is ", order.global_batch_size);
  }
  order.lanes =
      settings.lanes.value_or(settings.global_batch_size ? lanes_for(order.global_batch_size) : settings.world.size);
  check_range("lanes", order.lanes, 1, kMaxLanes);
  if (order.global_batch_size % order.lanes != 0) {
    fail(ErrorKind::Usage, "lanes must divide the global batch of ", order.global_batch_size, ", and is ", order.lanes);
  }
  if (settings.batching == Batching::PerStream) order.group_slots = order.global_batch_size;
  // Whole lanes keep the batches pure for every batch size that divides a lane.
  if (settings.batching == Batching::DevicePerStream) {
    order.group_slots = order.lane_slots() % settings.batch_size == 0 ? order.lane_slots() : settings.batch_size;
  }
}

int64_t default_window(std::span<const StreamShape> streams, std::span<const double> shares,
                       const OrderSettings& order) {
  double row_bytes = 0;
  for (size_t i = 0; i < streams.size(); ++i) row_bytes += shares[i] * streams[i].row_bytes;
  const int64_t bytes = std::clamp(kAllWindowsBytes / order.lanes, kLeastWindowBytes, kMostWindowBytes);
  const auto rows = static_cast<int64_t>(static_cast<double>(bytes) / std::max(row_bytes, 1.0));
  const int64_t most_rows = kMaxDefaultWindowRows * bytes / kMostWindowBytes;
  return std::max(round_down(std::min(rows, most_rows), order.window_unit()), order.lane_slots());
}

int64_t least_piece_rows(const StreamShape& stream, int64_t lanes) {
  if (stream.shard_rows.empty()) return 1;
  const int64_t group_rows = PassOrder::shards_in_group(lanes) * std::ranges::max(stream.shard_rows);
  return ceil_div(std::min(group_rows, ceil_div(stream.rows(), lanes)), kMostPiecesInGroup);
}

// Each track holds a page of each column, so there are fewer tracks, of larger pieces, where pages are large.
int64_t choose_piece_rows(const StreamShape& stream, int64_t window, int64_t lanes) {
  const auto page_rows = static_cast<int64_t>(static_cast<double>(stream.cursor_bytes) / stream.row_bytes);
  const int64_t rows_mixed = window * lanes;
  const int64_t piece_rows = std::clamp(page_rows, ceil_div(window, PassOrder::shards_in_group(lanes)),
                                        ceil_div(rows_mixed, kFewestPiecesMixed));
  const bool decodes_as_a_whole = 2 * page_rows >= stream.block_rows && stream.block_rows <= rows_mixed;
  return std::max({piece_rows, decodes_as_a_whole ? stream.block_rows : 0, least_piece_rows(stream, lanes)});
}

void choose_windows(std::span<const StreamShape> streams, const LoaderSettings& settings, OrderSettings& order) {
  const std::vector<int64_t>& rows = order.phases[0].rows;
  const double total = std::max(std::reduce(rows.begin(), rows.end(), 0.0), 1.0);
  std::vector<double> shares(rows.size());
  std::ranges::transform(rows, shares.begin(), [&](int64_t count) { return static_cast<double>(count) / total; });
  order.shuffle_window = settings.shuffle_window.value_or(default_window(streams, shares, order));
  for (size_t i = 0; i < streams.size(); ++i) {
    // A rare stream still gets a window worth having, since a later mix may ask for more of it.
    const double share = std::max(shares[i], 0.25 / static_cast<double>(streams.size()));
    const int64_t window =
        std::max(static_cast<int64_t>(share * static_cast<double>(order.shuffle_window)), order.window_unit());
    order.windowings[i] = {window, choose_piece_rows(streams[i], window, order.lanes)};
  }
}

}  // namespace

OrderSettings choose_slots(const LoaderSettings& settings, size_t streams) {
  check_ranges(settings);
  if (settings.shuffle_window && settings.shuffle != Shuffle::Rows) {
    throw Error(ErrorKind::Usage, "shuffle_window is given, but rows are not shuffled", "pass shuffle=True");
  }
  OrderSettings order{.batching = settings.batching,
                      .shuffle = settings.shuffle,
                      .seed = settings.seed,
                      .last_batch = settings.last_batch,
                      .windowings = std::vector<Windowing>(streams)};
  choose_lanes(settings, order);
  return order;
}

OrderSettings choose_order(std::span<const StreamShape> streams, const LoaderSettings& settings) {
  OrderSettings order = choose_slots(settings, streams.size());
  order.phases = {{.rows = epoch_rows(streams)}};
  if (settings.shuffle == Shuffle::Rows) choose_windows(streams, settings, order);
  return order;
}

std::shared_ptr<const Schedule> make_schedule(std::span<const StreamShape> streams, OrderSettings order) {
  std::vector<std::vector<int64_t>> shard_rows(streams.size());
  std::ranges::transform(streams, shard_rows.begin(), &StreamShape::shard_rows);
  return std::make_shared<const Schedule>(std::move(order), shard_rows);
}

std::vector<Seat> seats_of_nodes(const OrderSettings& order, const World& world) {
  std::vector<Seat> seats;
  for (int64_t rank = 0; rank < world.size; rank += world.local_size) {
    seats.emplace_back(order, rank, world.local_size, world.size);
  }
  return seats;
}

Seat::Seat(const OrderSettings& order, int64_t first_rank, int64_t ranks, int64_t world_size) {
  const int64_t rank_slots = order.global_batch_size / world_size;
  slots = {first_rank * rank_slots, std::min(first_rank + ranks, world_size) * rank_slots};
  first_lane = slots.begin / order.lane_slots();
  end_lane = ceil_div(slots.end, order.lane_slots());
}

}  // namespace headrace
