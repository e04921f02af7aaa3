#pragma once

#include <cstdint>
#include <optional>

#include "headrace/loader/planner.h"
#include "headrace/loader/settings.h"
#include "headrace/loader/state.h"

namespace headrace {

/// Where each `for` loop starts and ends, and how far the present one has come.
class Progress {
 public:
  Progress(int64_t batches_in_epoch, const LoaderSettings& settings);

  /// The batches in a whole loop. Nothing if it is endless.
  std::optional<int64_t> length() const { return length_; }
  Position position() const { return position_; }
  /// Whether a batch has been delivered since the position was last set.
  bool has_delivered() const { return has_delivered_; }
  bool is_at_end() const { return length_ && position_.step >= *length_; }
  StepRange remaining() const { return {position_.epoch, position_.step, length_}; }

  void note_delivery() {
    ++position_.step;
    has_delivered_ = true;
  }
  /// Moves to the first epoch that this loop has not touched.
  void finish_loop();
  void restore(Position position);
  /// A position that was just restored is kept if it lies in this epoch.
  void set_epoch(int64_t epoch);

 private:
  int64_t epochs_touched() const;

  int64_t batches_in_epoch_;
  bool counts_epochs_;
  std::optional<int64_t> length_;
  Position position_;
  bool has_delivered_ = false;
};

}  // namespace headrace
