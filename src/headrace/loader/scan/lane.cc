#include "headrace/loader/scan/lane.h"

#include <algorithm>

#include "headrace/base/error.h"
#include "headrace/order/fractions.h"

namespace headrace {
namespace {

constexpr int64_t kAnyRound = INT64_MAX;
// A fraction of a pass may come up empty by chance.
constexpr int64_t kMostEmptyRounds = 256;

/// Whether a round reads all of a share, so that every round is empty if one is.
bool is_read_whole(const ScanStream& stream) {
  const double repeat = stream.given.weight.repeat.value_or(1);
  return !stream.given.weight.choose && (repeat >= 1 || repeat == 0);
}

[[noreturn]] void refuse_empty(const std::string& what, int64_t lane) {
  throw Error(ErrorKind::Usage, concat(what, " nothing to deliver in lane ", lane, ", so the loop could never go on"),
              "its rows are null, empty or filtered out, or there are fewer than lanes");
}

}  // namespace

Lane::Lane(Crew& crew, int64_t epoch, int64_t index, const LaneMark& start)
    : crew_(crew),
      plan_(crew.plan()),
      epoch_(epoch),
      index_(index),
      step_(start.step),
      round_(start.round),
      taps_(plan_.streams.size()) {
  const std::vector<Phase>& phases = plan_.order.phases;
  while (phase_ + 1 < phases.size() && phases[phase_ + 1].start.step < step_) ++phase_;
  for (size_t stream = 0; stream < taps_.size(); ++stream) {
    if (stream < start.streams.size()) taps_[stream].mark = start.streams[stream];
    if (weights()[stream] > 0) open(stream);
  }
}

LaneMark Lane::mark() const {
  LaneMark mark{step_, round_};
  for (const Tap& tap : taps_) {
    mark.streams.push_back(tap.mark);
    if (tap.group) mark.streams.back().group = tap.group->start;
  }
  return mark;
}

void Lane::open(size_t stream) {
  Tap& tap = taps_[stream];
  const ShareKey key{epoch_, index_, stream};
  const std::optional<PackSettings>& pack = plan_.settings.pack;
  tap.source = pack ? packed_groups(crew_, key, tap.mark.group, *pack) : plain_groups(crew_, key, tap.mark.group);
}

int64_t Lane::available(size_t stream, int64_t round) {
  Tap& tap = taps_[stream];
  if (!tap.source) open(stream);
  if (!tap.group) tap.group = tap.source->next();
  for (int64_t round_ends = 0; tap.mark.rows >= tap.group->rows;) {
    if (tap.group->ends_round) {
      if (tap.group->start.round >= round) return 0;
      // The first end may be that of a round which had rows.
      if (round == kAnyRound && ++round_ends > 1) {
        const bool goes_on = is_read_whole(plan_.streams[stream]) ? borrow(stream) : round_ends <= kMostEmptyRounds;
        if (!goes_on) refuse_empty(concat(plan_.streams[stream].label, " has"), index_);
      }
    }
    tap.group = tap.source->next();
    tap.mark.rows = 0;
  }
  return tap.group->rows - tap.mark.rows;
}

bool Lane::borrow(size_t stream) {
  Tap& tap = taps_[stream];
  const ReadMark& last = tap.group->start;
  if (last.borrowed + 1 >= plan_.order.lanes) return false;
  tap.mark.group = {.round = last.round + 1, .borrowed = last.borrowed + 1};
  open(stream);
  return true;
}

void Lane::pass_empty_round(int64_t empty_rounds) {
  if (empty_rounds > kMostEmptyRounds) refuse_empty("the streams have", index_);
  if (!std::ranges::all_of(plan_.streams, is_read_whole)) return;
  for (size_t stream = 0; stream < taps_.size(); ++stream) {
    if (weights()[stream] > 0 && !borrow(stream)) refuse_empty("the streams have", index_);
  }
}

void Lane::take(size_t stream, int64_t rows, std::vector<GroupRun>& runs) {
  Tap& tap = taps_[stream];
  if (!runs.empty() && runs.back().group == tap.group) {
    runs.back().rows += rows;
  } else {
    runs.push_back({tap.group, stream, tap.mark.rows, rows});
  }
  tap.mark.rows += rows;
  tap.mark.spent += rows * tap.group->row_cost;
}

void Lane::start_afresh() {
  for (Tap& tap : taps_) tap.mark.spent = 0;
}

void Lane::take_step(std::vector<GroupRun>& runs) {
  const std::vector<Phase>& phases = plan_.order.phases;
  for (; phase_ + 1 < phases.size() && phases[phase_ + 1].start.step <= step_; ++phase_) start_afresh();
  if (plan_.patterns.empty()) {
    follow_weights(runs);
  } else {
    follow_pattern(runs);
  }
  ++step_;
}

void Lane::follow_pattern(std::vector<GroupRun>& runs) {
  const Mix& mix = plan_.patterns[phase_];
  const int64_t slots = plan_.order.lane_slots();
  std::vector<Run> pattern;
  mix.append_runs(step_ % mix.full_steps(), {index_ * slots, (index_ + 1) * slots}, pattern);
  for (Run run : pattern) {
    while (run.rows > 0) {
      const int64_t rows = std::min(run.rows, available(run.stream, kAnyRound));
      take(run.stream, rows, runs);
      run.rows -= rows;
    }
  }
}

std::optional<size_t> Lane::furthest_behind(bool& is_alone) {
  std::optional<size_t> best;
  int64_t best_due = 0;
  is_alone = true;
  for (size_t stream = 0; stream < taps_.size(); ++stream) {
    if (weights()[stream] == 0 || available(stream, plan_.streams_run_freely() ? kAnyRound : round_) == 0) continue;
    // Lanes fall due at different points of a row, or else they would all meet a rare stream in the same step.
    const int64_t point = golden_point((index_ + 1) * static_cast<int64_t>(stream + 1), taps_[stream].group->row_cost);
    const int64_t due = taps_[stream].mark.spent + point;
    if (best) is_alone = false;
    if (!best || wide(due) * wide(weights()[*best]) < wide(best_due) * wide(weights()[stream])) {
      best = stream;
      best_due = due;
    }
  }
  return best;
}

void Lane::follow_weights(std::vector<GroupRun>& runs) {
  int64_t round_ends = 0;
  for (int64_t left = plan_.order.lane_slots(); left > 0;) {
    bool is_alone = true;
    if (const std::optional<size_t> stream = furthest_behind(is_alone)) {
      const Tap& tap = taps_[*stream];
      const int64_t rows = is_alone ? std::min(left, tap.group->rows - tap.mark.rows) : 1;
      take(*stream, rows, runs);
      left -= rows;
      round_ends = 0;
    } else {
      if (!plan_.is_endless) return;
      if (++round_ends > 1) pass_empty_round(round_ends);
      ++round_;
      start_afresh();
    }
  }
}

int64_t Lane::count_round() {
  int64_t total = 0;
  for (size_t stream = 0; stream < taps_.size(); ++stream) {
    if (weights()[stream] == 0 && !plan_.has_proportions) continue;
    while (const int64_t rows = available(stream, round_)) {
      total += rows;
      taps_[stream].mark.rows += rows;
    }
  }
  return total;
}

}  // namespace headrace
