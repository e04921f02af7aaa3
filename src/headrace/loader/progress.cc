#include "headrace/loader/progress.h"

#include <algorithm>
#include <utility>

#include "headrace/base/error.h"

namespace headrace {

LoopProgress::LoopProgress(std::shared_ptr<const Schedule> schedule, const LoaderSettings& settings, Position position)
    : schedule_(std::move(schedule)),
      batches_in_step_(schedule_->settings().global_batch_size / settings.world.size / settings.batch_size),
      epochs_(settings.steps ? std::nullopt : settings.epochs),
      end_(settings.steps) {
  move_to(position);
  // A state from a longer loop carries on in the epoch that it had reached.
  if (epochs_ && std::pair(position.step, position.batch) > std::pair(end_.value_or(0), int64_t{0})) {
    const Place place = schedule_->locate({position.epoch, position.step});
    move_to({place.epoch, place.step, position.batch});
  }
  if (schedule_->has_empty_epochs() && end_ != 0) {
    throw Error(ErrorKind::Usage, "an epoch has no batch, so the loop could never deliver one",
                "the dataset is empty, or has fewer rows than a global batch with last_batch=\"drop\"");
  }
}

void LoopProgress::move_to(Position position) {
  if (epochs_) end_ = schedule_->count_steps(position.epoch, *epochs_);
  if ((epochs_ && !end_) || end_ > INT64_MAX / batches_in_step_) {
    throw Error(ErrorKind::Usage, concat(epochs_ ? "epochs" : "steps", " is too large"),
                "pass epochs=None for an endless loop");
  }
  position_ = position;
  has_delivered_ = false;
}

std::optional<int64_t> LoopProgress::length() const {
  return end_ ? std::optional(*end_ * batches_in_step_) : std::nullopt;
}

Place LoopProgress::last_place() const {
  const int64_t last_step = position_.batch > 0 ? position_.step : position_.step - 1;
  return last_step < 0 ? Place{position_.epoch - 1, 0} : schedule_->locate({position_.epoch, last_step});
}

int64_t LoopProgress::epochs_touched() const { return last_place().epoch - position_.epoch + 1; }

void LoopProgress::finish_loop() { move_to({.epoch = position_.epoch + epochs_touched()}); }

void LoopProgress::set_epoch(int64_t epoch) {
  const bool is_restored_epoch =
      epoch == position_.epoch || epoch == position_.epoch + std::max<int64_t>(epochs_touched() - 1, 0);
  if (has_delivered_ || !is_restored_epoch) move_to({.epoch = epoch});
}

}  // namespace headrace
