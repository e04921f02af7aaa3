#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include "headrace/loader/planner.h"
#include "headrace/loader/settings.h"
#include "headrace/loader/state.h"

namespace headrace {

/// Where each `for` loop starts and ends, and how far the present one has come.
class LoopProgress {
 public:
  LoopProgress(std::shared_ptr<const Schedule> schedule, const LoaderSettings& settings, Position position);

  /// The batches in a whole loop. Nothing if it is endless.
  std::optional<int64_t> length() const;
  Position position() const { return position_; }
  /// Whether a batch has been delivered since the position was last set.
  bool has_delivered() const { return has_delivered_; }
  bool is_at_end() const { return end_ && position_.step >= *end_; }
  StepRange remaining() const { return {position_.epoch, position_.step, end_}; }

  /// The epoch and step of the batch before the position.
  Place last_place() const;

  void note_delivery() {
    if (++position_.batch == batches_in_step_) position_ = {position_.epoch, position_.step + 1, 0};
    has_delivered_ = true;
  }
  /// Moves to the first epoch that this loop has not touched.
  void finish_loop();
  /// A position that was just restored is kept if it lies in this epoch.
  void set_epoch(int64_t epoch);

 private:
  void move_to(Position position);
  int64_t epochs_touched() const;

  std::shared_ptr<const Schedule> schedule_;
  int64_t batches_in_step_;
  std::optional<int64_t> epochs_;
  /// The step at which the loop ends.
  std::optional<int64_t> end_;
  Position position_;
  bool has_delivered_ = false;
};

}  // namespace headrace
