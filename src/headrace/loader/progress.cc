#include "headrace/loader/progress.h"

#include "headrace/base/error.h"

namespace headrace {

Progress::Progress(int64_t batches_in_epoch, const LoaderSettings& settings)
    : batches_in_epoch_(batches_in_epoch), counts_epochs_(!settings.steps), length_(settings.steps) {
  if (counts_epochs_ && settings.epochs) {
    if (__builtin_mul_overflow(*settings.epochs, batches_in_epoch, &length_.emplace())) {
      throw Error(ErrorKind::Usage, "epochs is too large", "pass epochs=None for an endless loop");
    }
  }
  if (batches_in_epoch == 0 && length_ != 0) {
    throw Error(ErrorKind::Usage, "an epoch has no batch, so the loop could never deliver one",
                "the dataset is empty, or has fewer rows than batch_size with last_batch=\"drop\"");
  }
}

int64_t Progress::epochs_touched() const {
  return position_.step == 0 ? 0 : ceil_div(position_.step, batches_in_epoch_);
}

void Progress::finish_loop() { restore({position_.epoch + epochs_touched(), 0}); }

void Progress::restore(Position position) {
  if (batches_in_epoch_ == 0) position.step = 0;
  // A state from a longer loop carries on in the epoch that it had reached.
  if (counts_epochs_ && length_ && position.step > *length_) {
    position = {position.epoch + position.step / batches_in_epoch_, position.step % batches_in_epoch_};
  }
  position_ = position;
  has_delivered_ = false;
}

void Progress::set_epoch(int64_t epoch) {
  if (epoch < 0 || epoch > INT32_MAX) fail(ErrorKind::Usage, "epoch must be from 0 to ", INT32_MAX, ", not ", epoch);
  const bool is_restored_epoch = epoch == position_.epoch || epoch == position_.epoch + epochs_touched() - 1;
  if (has_delivered_ || position_.step == 0 || !is_restored_epoch) restore({epoch, 0});
}

}  // namespace headrace
