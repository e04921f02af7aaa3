#pragma once

#include <cstdint>
#include <optional>

#include "headrace/loader/chunk.h"
#include "headrace/loader/piece_stream.h"

namespace headrace {

/// A run of batches, which may cross epochs. They are counted from the start of `epoch`.
struct StepRange {
  int64_t epoch = 0;
  int64_t first = 0;
  std::optional<int64_t> end;
};

/// Cuts a run of batches into chunks, fetching their blocks as it goes. It outlives the chunks.
class Planner {
 public:
  Planner(const LoaderContext& context, StepRange steps) : context_(context), steps_(steps), pieces_(context) {}

  /// Nothing at the end.
  std::optional<Chunk> next();
  /// Any thread may call this.
  void cancel() { pieces_.cancel(); }

 private:
  void cut_in_order(int64_t rows_left, Chunk& chunk);
  /// Makes sure that `current_` has rows.
  void refill();
  void take(int64_t rows, Chunk& chunk);
  bool is_worth_own_chunk(int64_t rows) const;
  void hand_over_or_break(Chunk& chunk);

  const LoaderContext& context_;
  /// The batches yet to be planned.
  StepRange steps_;
  PieceStream pieces_;
  bool is_positioned_ = false;

  /// What is left of the piece at hand.
  Segment current_;
  double current_row_bytes_ = 0;
  bool is_handed_over_ = false;
  /// The size of the chunks that wait for one another, up to the last.
  int64_t chain_bytes_ = 0;
};

}  // namespace headrace
