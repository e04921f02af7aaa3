#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "headrace/order/mix.h"
#include "headrace/order/pass_order.h"
#include "headrace/order/share.h"

namespace headrace {

/// Steps of one epoch that have one mix. The mix counts them from the first.
struct Leg {
  const Mix* mix = nullptr;
  int64_t first_step = 0;
  int64_t end_step = 0;
};

/// The order of a whole run, as pure functions, which saved states depend on. A step's slots are cut into lanes. The
/// mix says which stream fills a slot, and the lane's share of that stream says with which row. The world's size
/// appears nowhere, and nothing is kept for each row.
class Schedule {
 public:
  /// Takes the rows of each shard of each stream.
  Schedule(OrderSettings settings, std::span<const std::vector<int64_t>> shard_rows);

  const OrderSettings& settings() const { return settings_; }
  const Line& line(size_t stream) const { return lines_[stream]; }

  /// Whether some mix cannot fill a step.
  bool has_empty_epochs() const;
  /// Nothing if there are too many to count.
  std::optional<int64_t> count_steps(int64_t first_epoch, int64_t epochs) const;
  /// Carries steps past an epoch's end over into the later ones.
  Place locate(Place place) const;
  /// The place lies within its epoch.
  Leg leg_at(Place place) const;

  /// What a lane has taken of each stream in this epoch before the place, which may be the epoch's end.
  std::vector<int64_t> taken(int64_t lane, Place place) const;
  Share share(int64_t epoch, int64_t lane, size_t stream) const;

  /// The phases if the mix changed to `rows` at this place. The epoch keeps its number of rows. In its tail, the change
  /// waits for the next.
  std::vector<Phase> remix(Place place, std::vector<int64_t> rows) const;

 private:
  /// The last phase that starts at or before the place.
  size_t phase_at(Place place) const;
  std::vector<Leg> legs_of(int64_t epoch) const;
  /// How many epochs, from this one on, are known to have as many steps.
  int64_t epochs_alike(int64_t epoch) const;

  OrderSettings settings_;
  std::vector<Line> lines_;
  /// For each phase: the mix of a whole epoch, and of the rest of the epoch in which it starts.
  std::vector<Mix> whole_;
  std::vector<Mix> rest_;
};

/// Cuts `total` in proportion to the weights, which are not all zero. Each part is less than one from its due.
std::vector<int64_t> apportion(int64_t total, std::span<const int64_t> weights);

}  // namespace headrace
