#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

namespace headrace {

enum class Shuffle : uint8_t { None, Blocks, Rows };
enum class LastBatch : uint8_t { Short, Pad, Drop };
enum class Batching : uint8_t { Random, Stratified, PerStream, DevicePerStream };

inline bool mixes_within_batches(Batching method) {
  return method == Batching::Random || method == Batching::Stratified;
}

/// The limit on a global batch and on a window, whose rows are numbered in 32 bits.
inline constexpr int64_t kMaxRowsTogether = int64_t{1} << 30;
/// The limit on an epoch, so that sums of counts cannot overflow.
inline constexpr int64_t kMaxEpochRows = int64_t{1} << 56;
inline constexpr int64_t kMaxLanes = int64_t{1} << 16;
inline constexpr int64_t kMostTracks = 16;

/// How a lane shuffles the rows of one stream. Both are zero unless rows are shuffled.
struct Windowing {
  /// The rows that are permuted together.
  int64_t window_rows = 0;
  /// Blocks of more than twice this are cut into pieces, so that a window draws on many places.
  int64_t piece_rows = 0;

  bool cuts(int64_t block_rows) const { return piece_rows > 0 && block_rows > 2 * piece_rows; }
  /// The places that are read side by side, a piece from each in turn.
  int64_t tracks() const { return piece_rows == 0 ? 1 : std::min((window_rows - 1) / piece_rows + 1, kMostTracks); }
};

/// A step of an epoch.
struct Place {
  int64_t epoch = 0;
  int64_t step = 0;

  auto operator<=>(const Place&) const = default;
};

/// The mix from some step on.
struct Phase {
  Place start;
  /// What each stream gives a whole epoch.
  std::vector<int64_t> rows;
};

/// With the data, these alone decide which rows each global batch holds.
struct OrderSettings {
  /// The slots of a step.
  int64_t global_batch_size = 1;
  /// It divides the global batch.
  int64_t lanes = 1;
  Batching batching = Batching::Random;
  /// The neighbouring slots that hold one stream. It divides the global batch.
  int64_t group_slots = 1;
  Shuffle shuffle = Shuffle::None;
  uint64_t seed = 0;
  LastBatch last_batch = LastBatch::Short;
  /// What a lane's windows hold together. Zero unless rows are shuffled.
  int64_t shuffle_window = 0;
  /// One for each stream.
  std::vector<Windowing> windowings;
  /// In order. The first starts at the very start.
  std::vector<Phase> phases;

  int64_t lane_slots() const { return global_batch_size / lanes; }
  /// Windows are whole steps if the run began with one stream. Adding another later changes none.
  int64_t window_unit() const {
    return std::ranges::count_if(phases[0].rows, [](int64_t rows) { return rows > 0; }) <= 1 ? lane_slots() : 1;
  }
};

}  // namespace headrace
