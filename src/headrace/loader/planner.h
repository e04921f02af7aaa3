#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "headrace/loader/feed.h"

namespace headrace {

/// A run of steps, which may cross epochs. They are counted from the start of `epoch`.
struct StepRange {
  int64_t epoch = 0;
  int64_t first = 0;
  std::optional<int64_t> end;
};

/// Turns a rank's slots of a run of steps into jobs. It outlives them.
class Planner {
 public:
  /// Takes each job that decodes a chunk for assembly, before any that needs it.
  using Supply = std::function<void(std::shared_ptr<Job>)>;

  Planner(const LoaderContext& context, StepRange steps, Supply supply);

  /// The job that makes the next delivery. Null at the end.
  std::shared_ptr<Job> next();
  /// Any thread may call this.
  void cancel() { opener_.cancel(); }

 private:
  /// A feed, and its chunks that still have rows to give.
  struct Tap {
    Feed feed;
    std::deque<PlannedChunk> chunks;
    /// In the first chunk.
    int64_t next_row = 0;
    /// The first chunk's number in the collage that is being planned, once it has one.
    std::optional<uint32_t> source;
  };
  class Draft;

  void enter_leg();
  std::shared_ptr<Job> deliver_chunk();
  std::shared_ptr<Job> assemble();
  void decode_next_windows();
  void plan_chunk(Tap& tap);
  void draft_lane(int64_t lane, Draft& draft);
  void draw(int64_t lane, Run run, bool is_own, Draft& draft);
  void draft_batches(Draft& draft) const;
  Tap& tap_of(int64_t lane, size_t stream);

  const LoaderContext& context_;
  /// The steps after those of the present leg.
  StepRange steps_;
  Supply supply_;
  ShardOpener opener_;
  /// By lane, and then by stream.
  std::deque<Tap> taps_;

  /// The present leg's mix, and its steps that are yet to be planned, as the mix counts them.
  const Mix* mix_ = nullptr;
  int64_t step_ = 0;
  int64_t end_step_ = 0;
  std::vector<Run> runs_;
};

}  // namespace headrace
