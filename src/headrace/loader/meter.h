#pragma once

#include <cstdint>
#include <utility>

#include "headrace/loader/context.h"
#include "headrace/loader/delivery.h"
#include "headrace/loader/statistics.h"

namespace headrace {

/// Counts what the consumer gets and how long it waits. Sizes are worked out once a delivery, not once a batch.
class DeliveryMeter {
 public:
  void note_batch(const Batch& batch) {
    ++batches_;
    rows_ += batch.real_rows;
    if (!std::exchange(is_first_batch_, false)) waits_.add(current_wait_);
    current_wait_ = 0;
  }
  /// Called when the consumer leaves a delivery.
  void note_delivery(const Delivery& delivery) { bytes_ += delivery.bytes_taken(); }
  /// The wait for an iteration's first batch says nothing of the steady state, so it names no bottleneck.
  void note_wait(int64_t nanoseconds, bool is_first);
  /// Called as each delivery arrives.
  void note_arrival(bool is_first);

  LoaderStatistics report(const Delivery& current, const StageCounters& stages) const;

 private:
  int64_t batches_ = 0;
  int64_t rows_ = 0;
  int64_t bytes_ = 0;
  int64_t first_waits_ = 0;
  int64_t later_waits_ = 0;
  int64_t running_ = 0;
  int64_t last_arrival_ = 0;
  bool is_first_batch_ = false;
  /// A long wait is noted in parts.
  int64_t current_wait_ = 0;
  Histogram waits_;
};

}  // namespace headrace
