#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "headrace/loader/streams.h"
#include "headrace/order/schedule.h"

namespace headrace {

/// Checks the settings, and fills in what does not depend on the data: all but the windows and the phases.
OrderSettings choose_slots(const LoaderSettings& settings, size_t streams);
/// Fills in those too.
OrderSettings choose_order(std::span<const StreamShape> streams, const LoaderSettings& settings);

std::shared_ptr<const Schedule> make_schedule(std::span<const StreamShape> streams, OrderSettings order);

/// The slots of some neighbouring ranks, and the lanes that those lie in.
struct Seat {
  Seat(const OrderSettings& order, int64_t first_rank, int64_t ranks, int64_t world_size);
  Seat() = default;

  int64_t lanes() const { return end_lane - first_lane; }

  Slots slots;
  int64_t first_lane = 0;
  int64_t end_lane = 0;
};

std::vector<Seat> seats_of_nodes(const OrderSettings& order, const World& world);

}  // namespace headrace
