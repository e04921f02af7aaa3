#include "headrace/loader/planner.h"

#include <algorithm>
#include <utility>

#include "headrace/loader/assembly.h"

namespace headrace {
namespace {

// A row's place in an assembly takes memory too, which for narrow rows is most of it.
constexpr double kPlaceBytes = 16;
// So does a chunk with its open file, and a small stream that is repeated has one for every few rows.
constexpr double kChunkOverheadBytes = 4 * kKiB;

}  // namespace

/// A delivery that is being put together.
class Planner::Draft {
 public:
  explicit Draft(const LoaderContext& context) : context_(context), parts_(context.streams->sources.size()) {}

  size_t part_of(size_t stream) {
    const std::shared_ptr<const Schema>& mixed = context_.streams->mixed_schema;
    std::optional<size_t>& part = parts_[mixed ? 0 : stream];
    if (!part) {
      collages.push_back(std::make_unique<Collage>(mixed ? mixed : context_.source(stream).dataset.schema()));
      Batch batch = collages.back()->batch();
      if (!mixed) batch.stream = context_.source(stream).name;
      part = delivery.add_part(std::move(batch));
    }
    return *part;
  }

  std::shared_ptr<Job> finish() && {
    const auto size = static_cast<int64_t>(bytes);
    const auto job = std::make_shared<Job>(std::make_unique<Assembly>(context_, std::move(collages), size));
    job->inputs = std::move(inputs);
    job->bytes = size;
    job->delivery = std::move(delivery);
    return job;
  }

  /// One for each part.
  std::vector<std::unique_ptr<Collage>> collages;
  std::vector<std::shared_ptr<const Job>> inputs;
  Delivery delivery;
  /// With the rows that are decoded and passed over.
  double bytes = 0;

 private:
  const LoaderContext& context_;
  std::vector<std::optional<size_t>> parts_;
};

Planner::Planner(const LoaderContext& context, StepRange steps, Supply supply)
    : context_(context), steps_(steps), supply_(std::move(supply)), opener_(context) {
  for (int64_t lane = context.seat.first_lane; lane < context.seat.end_lane; ++lane) {
    for (size_t stream = 0; stream < context.streams->sources.size(); ++stream) {
      taps_.push_back({.feed = Feed(context, opener_, lane, stream)});
    }
  }
}

Planner::Tap& Planner::tap_of(int64_t lane, size_t stream) {
  return taps_[(lane - context_.seat.first_lane) * context_.streams->sources.size() + stream];
}

std::shared_ptr<Job> Planner::next() {
  if (step_ == end_step_) {
    if (steps_.end && steps_.first >= *steps_.end) return nullptr;
    enter_leg();
  }
  return context_.sizing.is_direct && taps_[0].feed.has_rows() ? deliver_chunk() : assemble();
}

void Planner::enter_leg() {
  const Schedule& schedule = *context_.schedule;
  const Place start = schedule.locate({steps_.epoch, steps_.first});
  const Leg leg = schedule.leg_at(start);
  const int64_t steps = std::min(leg.end_step - start.step, steps_.end.value_or(INT64_MAX) - steps_.first);
  steps_.first += steps;
  mix_ = leg.mix;
  step_ = start.step - leg.first_step;
  end_step_ = step_ + steps;

  // Every feed starts to open its files before any is waited for.
  for (int64_t lane = context_.seat.first_lane; lane < context_.seat.end_lane; ++lane) {
    const std::vector<int64_t> before = schedule.taken(lane, start);
    const std::vector<int64_t> after = schedule.taken(lane, {start.epoch, start.step + steps});
    for (size_t stream = 0; stream < before.size(); ++stream) {
      tap_of(lane, stream).feed.seek(start.epoch, {before[stream], after[stream] - before[stream]});
    }
  }
}

std::shared_ptr<Job> Planner::deliver_chunk() {
  const Slots slots = context_.seat.slots;
  const int64_t batch_size = context_.settings.batch_size;
  const PlannedChunk chunk = taps_[0].feed.next(slots.size());
  Delivery& delivery = chunk.job->delivery;
  const StreamSource& source = context_.source(0);
  const size_t part =
      delivery.add_part({.schema = source.dataset.schema(), .arrays = chunk.arrays, .stream = source.name});
  const int64_t full_steps = chunk.rows / slots.size();
  delivery.add_batches(part, batch_size, full_steps * slots.size() / batch_size);
  step_ += full_steps;
  if (chunk.rows % slots.size() > 0) {
    for (int64_t slot = slots.begin; slot < slots.end; slot += batch_size) {
      delivery.add_batches(part, mix_->real_rows(step_, {slot, slot + batch_size}));
    }
    ++step_;
  }
  return chunk.job;
}

std::shared_ptr<Job> Planner::assemble() {
  if (context_.order().shuffle == Shuffle::Rows) decode_next_windows();
  Draft draft(context_);
  for (Tap& tap : taps_) tap.source.reset();
  while (step_ < end_step_ && draft.bytes < static_cast<double>(context_.sizing.delivery_bytes)) {
    for (int64_t lane = context_.seat.first_lane; lane < context_.seat.end_lane; ++lane) draft_lane(lane, draft);
    draft_batches(draft);
    ++step_;
  }
  return std::move(draft).finish();
}

// A window outlasts what is planned ahead, so the next one is begun while half of it is left.
void Planner::decode_next_windows() {
  for (Tap& tap : taps_) {
    if (tap.chunks.size() == 1 && tap.feed.has_rows() && 2 * tap.next_row >= tap.chunks[0].rows) plan_chunk(tap);
  }
}

void Planner::plan_chunk(Tap& tap) {
  tap.chunks.push_back(tap.feed.next(1));
  supply_(tap.chunks.back().job);
}

// A rank that serves part of a lane passes over the other ranks' rows.
void Planner::draft_lane(int64_t lane, Draft& draft) {
  const int64_t width = context_.order().lane_slots();
  const Slots all{lane * width, (lane + 1) * width};
  const Slots own{std::max(all.begin, context_.seat.slots.begin), std::min(all.end, context_.seat.slots.end)};
  for (const Slots slots : {Slots{all.begin, own.begin}, own, Slots{own.end, all.end}}) {
    if (slots.size() == 0) continue;
    runs_.clear();
    mix_->append_runs(step_, slots, runs_);
    for (const Run run : runs_) {
      draft.bytes += static_cast<double>(run.rows) * kPlaceBytes;
      draw(lane, run, slots.begin == own.begin, draft);
    }
  }
}

void Planner::draw(int64_t lane, Run run, bool is_own, Draft& draft) {
  Tap& tap = tap_of(lane, run.stream);
  while (run.rows > 0) {
    if (tap.chunks.empty()) plan_chunk(tap);
    const PlannedChunk& chunk = tap.chunks.front();
    const int64_t rows = std::min(run.rows, chunk.rows - tap.next_row);
    draft.bytes += static_cast<double>(rows) * chunk.row_bytes;
    if (is_own) {
      const size_t part = draft.part_of(run.stream);
      Collage& collage = *draft.collages[part];
      if (!tap.source) {
        tap.source = collage.add_chunk(chunk.source, tap.next_row);
        draft.inputs.push_back(chunk.job);
      }
      collage.add_run(*tap.source, tap.next_row, rows);
    }
    run.rows -= rows;
    tap.next_row += rows;
    if (tap.next_row < chunk.rows) continue;
    draft.bytes += kChunkOverheadBytes;
    tap.chunks.pop_front();
    tap.next_row = 0;
    tap.source.reset();
  }
}

void Planner::draft_batches(Draft& draft) const {
  const Slots slots = context_.seat.slots;
  const int64_t batch_size = context_.settings.batch_size;
  const bool has_one_part = context_.streams->mixed_schema || context_.streams->sources.size() == 1;
  for (int64_t slot = slots.begin; slot < slots.end; slot += batch_size) {
    const size_t part = draft.part_of(has_one_part ? 0 : mix_->stream_at(step_, slot));
    draft.delivery.add_batches(part, mix_->real_rows(step_, {slot, slot + batch_size}));
  }
}

}  // namespace headrace
