#include "headrace/order/schedule.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "headrace/base/error.h"
#include "headrace/order/fractions.h"

namespace headrace {
namespace {

[[noreturn]] void refuse_phases() { fail(ErrorKind::Usage, "the changes of mix do not fit the data"); }

}  // namespace

std::vector<int64_t> apportion(int64_t total, std::span<const int64_t> weights) {
  const int64_t sum = std::reduce(weights.begin(), weights.end());
  std::vector<int64_t> parts;
  int64_t before = 0;
  for (const int64_t weight : weights) {
    parts.push_back(part_start(before + weight, sum, total) - part_start(before, sum, total));
    before += weight;
  }
  return parts;
}

Schedule::Schedule(OrderSettings settings, std::span<const std::vector<int64_t>> shard_rows)
    : settings_(std::move(settings)) {
  for (const std::vector<int64_t>& rows : shard_rows) lines_.emplace_back(settings_, lines_.size(), rows);
  for (const Phase& phase : settings_.phases) {
    for (size_t stream = 0; stream < lines_.size(); ++stream) {
      if (phase.rows[stream] > 0 && lines_[stream].rows() == 0) refuse_phases();
    }
    Mix whole(settings_, phase.rows);
    if (phase.start.step == 0) {
      rest_.push_back(whole);
    } else {
      const Leg before = leg_at({phase.start.epoch, phase.start.step - 1});
      const int64_t steps = phase.start.step - before.first_step;
      if (steps > before.mix->full_steps() || whole.rows() == 0) refuse_phases();
      Mix rest(settings_, apportion(before.mix->rows() - steps * settings_.global_batch_size, phase.rows));
      rest_.push_back(std::move(rest));
    }
    whole_.push_back(std::move(whole));
  }
}

// These two look only at the phases that have their mixes, since the constructor uses them.
size_t Schedule::phase_at(Place place) const {
  const std::span phases(settings_.phases.data(), whole_.size());
  return std::ranges::upper_bound(phases, place, {}, &Phase::start) - phases.begin() - 1;
}

std::vector<Leg> Schedule::legs_of(int64_t epoch) const {
  size_t phase = phase_at({epoch, 0});
  std::vector<Leg> legs = {{&whole_[phase], 0, whole_[phase].steps()}};
  for (++phase; phase < whole_.size() && settings_.phases[phase].start.epoch == epoch; ++phase) {
    const int64_t start = legs.back().end_step = settings_.phases[phase].start.step;
    legs.push_back({&rest_[phase], start, start + rest_[phase].steps()});
  }
  return legs;
}

Leg Schedule::leg_at(Place place) const {
  const std::vector<Leg> legs = legs_of(place.epoch);
  return *(std::ranges::upper_bound(legs, place.step, {}, &Leg::first_step) - 1);
}

int64_t Schedule::epochs_alike(int64_t epoch) const {
  const size_t next = phase_at({epoch, 0}) + 1;
  return next == whole_.size() ? INT64_MAX : std::max<int64_t>(settings_.phases[next].start.epoch - epoch, 1);
}

bool Schedule::has_empty_epochs() const { return std::ranges::count(whole_, 0, &Mix::steps) > 0; }

std::optional<int64_t> Schedule::count_steps(int64_t first_epoch, int64_t epochs) const {
  __uint128_t steps = 0;
  for (int64_t done = 0; done < epochs;) {
    const int64_t alike = std::min(epochs_alike(first_epoch + done), epochs - done);
    steps += wide(alike) * wide(legs_of(first_epoch + done).back().end_step);
    done += alike;
  }
  return steps <= INT64_MAX ? std::optional(static_cast<int64_t>(steps)) : std::nullopt;
}

Place Schedule::locate(Place place) const {
  while (true) {
    const int64_t steps = legs_of(place.epoch).back().end_step;
    if (steps == 0) return {place.epoch, 0};
    if (place.step < steps) return place;
    const int64_t passed = std::min(place.step / steps, epochs_alike(place.epoch));
    place = {place.epoch + passed, place.step - passed * steps};
  }
}

std::vector<int64_t> Schedule::taken(int64_t lane, Place place) const {
  std::vector<int64_t> rows(lines_.size());
  for (const Leg& leg : legs_of(place.epoch)) {
    leg.mix->add_taken(lane, std::clamp(place.step, leg.first_step, leg.end_step) - leg.first_step, rows);
  }
  return rows;
}

Share Schedule::share(int64_t epoch, int64_t lane, size_t stream) const {
  const Mix& mix = whole_[phase_at({epoch, 0})];
  const int64_t first = mix.taken_before(lane, stream);
  const Rows taken{first, mix.taken_before(lane + 1, stream) - first};
  return {settings_, epoch, lane, stream, lines_[stream].rows(), mix.taken_before(settings_.lanes, stream), taken};
}

std::vector<Phase> Schedule::remix(Place place, std::vector<int64_t> rows) const {
  const Leg leg = leg_at(place);
  if (place.step > 0 && place.step - leg.first_step >= leg.mix->full_steps()) place = {place.epoch + 1, 0};
  std::vector<Phase> phases = settings_.phases;
  std::erase_if(phases, [&](const Phase& phase) { return phase.start >= place; });
  phases.push_back({place, std::move(rows)});
  return phases;
}

}  // namespace headrace
