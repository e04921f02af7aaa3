#pragma once

#include <memory>

#include "headrace/base/buffer_pool.h"
#include "headrace/base/counter.h"
#include "headrace/dataset/dataset.h"
#include "headrace/loader/profile.h"
#include "headrace/loader/sizing.h"
#include "headrace/order/settings.h"

namespace headrace {

/// Where a loader's time goes, in nanoseconds, over all its iterations.
struct StageCounters {
  IoCounters storage;
  Counter metadata;
  Counter decode;
  Counter shuffle;
};

/// What every stage of an iteration needs to know. It does not change while they run.
struct LoaderContext {
  Dataset dataset;
  OrderSettings order;
  IoMode io = IoMode::Auto;
  Profile profile;
  Sizing sizing;
  std::shared_ptr<BufferPool> pool;
  std::shared_ptr<StageCounters> counters;
};

}  // namespace headrace
