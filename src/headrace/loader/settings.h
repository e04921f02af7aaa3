#pragma once

#include <cstdint>
#include <optional>

#include "headrace/io/storage.h"
#include "headrace/order/settings.h"

namespace headrace {

struct LoaderSettings {
  // These decide which rows each batch holds, so a saved state carries them.
  int64_t batch_size = 1;
  Shuffle shuffle = Shuffle::None;
  uint64_t seed = 0;
  /// In rows. By default it follows from the size of a row, or from a loaded state.
  std::optional<int64_t> shuffle_window;
  LastBatch last_batch = LastBatch::Short;

  /// How long one iteration runs. Without either it is endless, and `steps` overrides `epochs`.
  std::optional<int64_t> epochs = 1;
  std::optional<int64_t> steps;

  // These change only speed and memory.
  std::optional<int> threads;
  std::optional<int64_t> memory;
  /// Batches to decode ahead of the consumer.
  std::optional<int64_t> prefetch;
  IoMode io = IoMode::Auto;
  std::optional<CacheSettings> cache;
};

}  // namespace headrace
