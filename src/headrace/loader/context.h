#pragma once

#include <memory>
#include <optional>

#include "headrace/base/buffer_pool.h"
#include "headrace/loader/order_choice.h"
#include "headrace/loader/sizing.h"
#include "headrace/loader/statistics.h"
#include "headrace/loader/streams.h"

namespace headrace {

/// What every stage of an iteration needs to know. It does not change while they run.
struct LoaderContext {
  const OrderSettings& order() const { return schedule->settings(); }
  const StreamSource& source(size_t stream) const { return streams->sources[stream]; }

  LoaderSettings settings;
  std::shared_ptr<const Streams> streams;
  std::shared_ptr<const Schedule> schedule;
  Seat seat;
  Sizing sizing;
  /// The same on every rank of the run.
  uint64_t run = 0;
  std::shared_ptr<BufferPool> pool;
  std::shared_ptr<StageCounters> counters;
};

}  // namespace headrace
