#pragma once

#include <cstdint>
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
};

struct StreamIdentity {
  int64_t rows = 0;
  uint64_t fingerprint = 0;
};

/// All that is needed to go on exactly, and to refuse to go on with other data or settings. Every rank has the same.
struct SavedState {
  static SavedState from_json(const std::string& json);
  std::string to_json() const;

  Position position;
  OrderSettings order;
  std::vector<StreamIdentity> streams;
  /// These two may change, but not in the middle of a global batch.
  int64_t batch_size = 1;
  int64_t world_size = 1;
};

std::string_view name_of(Shuffle shuffle);
std::string_view name_of(LastBatch last_batch);
std::string_view name_of(Batching batching);

}  // namespace headrace
