#pragma once

#include <cstdint>

namespace headrace {

enum class Shuffle : uint8_t { None, Blocks, Rows };
enum class LastBatch : uint8_t { Short, Pad, Drop };

/// The limit on a batch and on a window, whose rows are numbered in 32 bits.
inline constexpr int64_t kMaxRowsTogether = int64_t{1} << 30;

/// With the data and the epoch, these alone decide which rows each batch holds.
struct OrderSettings {
  int64_t batch_size = 1;
  Shuffle shuffle = Shuffle::None;
  uint64_t seed = 0;
  LastBatch last_batch = LastBatch::Short;
  // Both are zero unless rows are shuffled.
  /// The rows that are permuted together, rounded up to whole batches.
  int64_t window_rows = 0;
  /// Blocks of more than twice this are cut into pieces, so that a window draws on many places.
  int64_t piece_rows = 0;
};

}  // namespace headrace
