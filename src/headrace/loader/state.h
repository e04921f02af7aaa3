#pragma once

#include <cstdint>
#include <string>

#include "headrace/order/settings.h"

namespace headrace {

/// How far a `for` loop has come.
struct Position {
  /// The epoch in which the loop began.
  int64_t epoch = 0;
  /// The batches that it has delivered, which may fill several epochs.
  int64_t step = 0;
};

/// All that is needed to go on exactly, and to refuse to go on with other data or settings.
struct SavedState {
  static SavedState from_json(const std::string& json);
  std::string to_json() const;

  /// Refuses unless both have the same data and order, naming each difference.
  void check_matches(const SavedState& current) const;

  Position position;
  OrderSettings order;
  int64_t rows = 0;
  uint64_t fingerprint = 0;
};

}  // namespace headrace
