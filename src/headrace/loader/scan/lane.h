#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "headrace/loader/scan/row_groups.h"

namespace headrace {

/// Neighbouring rows of a group.
struct GroupRun {
  std::shared_ptr<const RowGroup> group;
  size_t stream = 0;
  int64_t first = 0;
  int64_t rows = 0;
};

/// Mixes one lane's streams into its slots, step by step. Saved states depend on it.
///
/// Under "random" batching each row comes from the stream that is furthest behind its weight. Other methods need the
/// lanes to agree, so they follow a pattern that depends on no data.
class Lane {
 public:
  /// Starts to read at once.
  Lane(Crew& crew, int64_t epoch, int64_t index, const LaneMark& start);

  int64_t step() const { return step_; }
  LaneMark mark() const;

  /// Appends the next step's rows. They are fewer than the lane's slots only once a finite epoch is used up.
  void take_step(std::vector<GroupRun>& runs);
  /// Uses up the present round of every stream, and returns how many rows that was.
  int64_t count_round();

 private:
  struct Tap {
    /// Null until it is first needed.
    std::unique_ptr<GroupSource> source;
    std::shared_ptr<const RowGroup> group;
    /// Without a group, where the first one starts.
    StreamMark mark;
  };

  const std::vector<int64_t>& weights() const { return plan_.order.phases[phase_].rows; }
  void open(size_t stream);
  /// The rows that are left in the stream's present group. None if it has finished the round.
  int64_t available(size_t stream, int64_t round);
  /// At the end of a round, turns to the next lane's share. False if all have been tried.
  bool borrow(size_t stream);
  /// After so many rounds in a row in which no stream had a row.
  void pass_empty_round(int64_t empty_rounds);
  void take(size_t stream, int64_t rows, std::vector<GroupRun>& runs);
  void follow_pattern(std::vector<GroupRun>& runs);
  void follow_weights(std::vector<GroupRun>& runs);
  /// Nothing if all have finished the round. `is_alone` says whether it is the only one that has not.
  std::optional<size_t> furthest_behind(bool& is_alone);
  void start_afresh();

  Crew& crew_;
  const ScanPlan& plan_;
  int64_t epoch_;
  int64_t index_;
  int64_t step_;
  int64_t round_;
  size_t phase_ = 0;
  std::vector<Tap> taps_;
};

}  // namespace headrace
