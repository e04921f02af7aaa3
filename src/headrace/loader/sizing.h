#pragma once

#include <cstdint>
#include <vector>

#include "headrace/loader/order_choice.h"

namespace headrace {

/// Strings are left in their pages unless those are more than this many times their size.
inline constexpr double kMostHeldByViews = 1.5;

/// A group of columns. Several tasks may share its wide ones, each taking one in `stripes` of the runs of blocks.
struct DecodeTask {
  size_t first_column = 0;
  size_t end_column = 0;
  size_t stripe = 0;
  size_t stripes = 1;
};

/// Rows are decoded in chunks, which all have the same tasks.
struct ChunkSizing {
  std::vector<DecodeTask> tasks;
  /// For each column, whether a shuffled window keeps it in file order. See window.h.
  std::vector<bool> is_wide;
  /// The size to aim at, when rows are not shuffled. Otherwise a chunk is a window.
  int64_t bytes = 0;
  /// Whether the groups are too few or too uneven to occupy the threads, so that chunks must run side by side.
  bool must_overlap = false;
  /// Whether a shuffled window stays in its blocks, and each row is copied from there.
  bool picks_rows = false;
  /// Whether there is room for wide columns of strings to stay in their pages.
  bool views_pages = false;
};

/// What the settings give, or else this rank's share of the machine. A default budget is raised towards `minimum`.
int64_t wanted_budget(const LoaderSettings& settings, int64_t minimum);
int64_t wanted_threads(const LoaderSettings& settings);
/// How much of `memory` a rank may fill by downloading whole files, or far ahead, without crowding the cache.
int64_t remote_burst_bytes(const LoaderSettings& settings, int64_t memory);

/// How the threads and the memory budget are spent. None of it changes the order.
struct Sizing {
  /// Refuses a budget that is too small.
  static Sizing choose(const Streams& streams, const OrderSettings& order, const Seat& seat,
                       const LoaderSettings& settings);

  int64_t budget = 0;
  int threads = 1;
  /// Whether the rank's rows are just one lane's one pass over one stream, so that chunks are delivered as they are.
  /// Otherwise batches are assembled from them.
  bool is_direct = true;
  /// One for each stream.
  std::vector<ChunkSizing> chunks;
  /// Whether a chunk may leave its cursors to the next, which then need not skip to its place in the block.
  bool keeps_cursors = true;

  /// The size to aim at for a delivery, and whether deliveries must be made side by side.
  int64_t delivery_bytes = 0;
  bool overlaps_deliveries = false;
  /// Deliveries to keep ready for the consumer. More than a few fall out of the cache before they are read.
  size_t ready_deliveries = 1;
  /// The most that deliveries may hold between being started and being taken.
  int64_t decode_bytes = 0;
  /// The most that blocks may hold between being fetched and being decoded.
  int64_t fetch_bytes = 0;
  /// The most that is downloaded in a burst, out of order. More would push what is about to be read from the cache.
  int64_t burst_bytes = 0;
  /// How far to plan ahead, in decoded bytes.
  int64_t plan_bytes = 0;
};

}  // namespace headrace
