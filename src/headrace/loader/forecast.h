#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "headrace/loader/order_choice.h"

// What a run will cost, from the order alone. Every block is taken to have as many rows as its stream's first.
namespace headrace {

struct Forecast {
  /// The world's rank does not matter.
  static Forecast make(std::span<const StreamShape> streams, const LoaderSettings& settings);

  OrderSettings order;
  int64_t steps = 0;
  /// What an epoch reads, counting each byte once, and what each node downloads for it.
  int64_t bytes = 0;
  std::vector<int64_t> node_bytes;
  int64_t least_cache_bytes = 0;
  int64_t shards = 0;
  /// The expected number of distinct shards in a global batch.
  double shards_per_batch = 0;
  /// Whether the rows, and so the steps, are not counted.
  bool is_estimate = false;
};

/// The smallest cache with which a node downloads nothing twice in an epoch.
int64_t least_cache_bytes(const StreamShape& stream, size_t index, const OrderSettings& order, const World& world);

/// How many times the data the nodes download between them because they share lanes.
double lane_duplication(const OrderSettings& order, const World& world);

}  // namespace headrace
