#pragma once

#include <cstdint>
#include <vector>

#include "headrace/loader/profile.h"
#include "headrace/loader/settings.h"

namespace headrace {

/// Checks the settings, and fills in the window and pieces from the data, whichever columns are selected.
OrderSettings choose_order(const Dataset& dataset, const LoaderSettings& settings);

/// How the threads and the memory budget are spent. None of it changes the order.
/// Work comes in chunks of whole batches, and each chunk is a task for each group of columns.
struct Sizing {
  /// Refuses a budget that is too small.
  static Sizing choose(const Profile& profile, int64_t rows, const OrderSettings& order,
                       const LoaderSettings& settings);

  int64_t budget = 0;
  int threads = 1;
  /// Where each group of columns ends.
  std::vector<size_t> group_ends;
  /// The size to aim at, when rows are not shuffled. Otherwise a chunk is a window.
  int64_t chunk_bytes = 0;
  /// Whether a chunk may leave its cursors to the next, which then need not skip to its place in the block.
  bool keeps_cursors = true;
  /// Whether the groups are too few or too uneven to occupy the threads, so that chunks must run side by side.
  bool needs_parallel_chunks = false;

  /// Chunks to keep ready for the consumer. More than a few fall out of the cache before they are read.
  size_t ready_chunks = 1;
  /// The most that chunks may hold between being started and being delivered.
  int64_t decode_bytes = 0;
  /// The most that blocks may hold between being fetched and being decoded.
  int64_t fetch_bytes = 0;
  /// How far to plan ahead, in decoded bytes.
  int64_t plan_bytes = 0;
};

}  // namespace headrace
