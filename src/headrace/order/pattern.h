#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "headrace/order/settings.h"

namespace headrace {

/// Neighbouring slots of a step.
struct Slots {
  int64_t begin = 0;
  int64_t end = 0;

  int64_t size() const { return end - begin; }
};

/// Neighbouring real rows of one stream.
struct Run {
  size_t stream = 0;
  int64_t rows = 0;
};

inline void append_run(std::vector<Run>& runs, size_t stream, int64_t rows) {
  if (!runs.empty() && runs.back().stream == stream) {
    runs.back().rows += rows;
  } else if (rows > 0) {
    runs.push_back({stream, rows});
  }
}

/// A batching method: which stream fills each slot of some full steps. It depends on no seed, so that a lane takes as
/// many rows of each stream in every epoch.
class MixPattern {
 public:
  virtual ~MixPattern() = default;
  virtual void append_runs(int64_t step, Slots slots, std::vector<Run>& runs) const = 0;
  /// Adds what a lane takes of each stream before `step`, without walking the steps.
  virtual void add_taken(Slots lane, int64_t step, std::span<int64_t> rows) const = 0;
};

/// Groups of slots that each hold one stream: a slot under "random", a device batch or the whole step.
/// `groups` says how many each stream fills.
std::unique_ptr<MixPattern> grouped_pattern(int64_t group_slots, int64_t steps, std::span<const int64_t> groups);

/// Each step holds as many rows of a stream as any other, give or take one.
std::unique_ptr<MixPattern> stratified_pattern(const OrderSettings& settings, int64_t steps,
                                               std::span<const int64_t> rows);

}  // namespace headrace
