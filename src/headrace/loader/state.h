#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "headrace/order/settings.h"

namespace headrace {

/// How far a `for` loop has come.
struct Position {
  /// The epoch in which the loop began.
  int64_t epoch = 0;
  /// The global batches that it has finished, which may fill several epochs.
  int64_t step = 0;
  /// The batches that each rank has had of the next.
  int64_t batch = 0;

  /// The first that has not been begun.
  int64_t next_step() const { return batch > 0 ? step + 1 : step; }
};

struct StreamIdentity {
  int64_t rows = 0;
  uint64_t fingerprint = 0;
};

/// What was worked out for a run whose rows are not counted. Its order depends on these.
struct ScanSizes {
  /// The stretches of a stream that a lane reads side by side.
  int64_t tracks = 1;
  /// The portions that it shuffles together, unless the window is given in rows.
  int64_t window_portions = 1;
  /// See Packer.
  int64_t group_rows = 1;
};

/// The further state of such a run. Its position's steps count from the start of its present epoch.
struct ScanState {
  /// The epochs that the loop has finished.
  int64_t epochs_done = 0;
  ScanSizes sizes;
  /// What must not change, by name. Neither needs escaping in JSON.
  std::map<std::string, std::string> settings;
  /// Where some lanes stood at this step or a little before. The rest is the same on every rank.
  std::map<int64_t, std::string> lane_marks;
};

/// All that is needed to go on exactly, and to refuse to go on with other data or settings.
struct SavedState {
  /// Takes the states of one or more ranks, from one moment.
  static SavedState from_ranks(std::span<const std::string> states);
  std::string to_json() const;

  Position position;
  OrderSettings order;
  std::vector<StreamIdentity> streams;
  /// These two may change, but not in the middle of a global batch.
  int64_t batch_size = 1;
  int64_t world_size = 1;
  std::optional<ScanState> scan;
};

std::string_view name_of(Shuffle shuffle);
std::string_view name_of(LastBatch last_batch);
std::string_view name_of(Batching batching);

}  // namespace headrace
