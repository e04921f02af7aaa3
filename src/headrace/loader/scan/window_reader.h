#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <vector>

#include "headrace/loader/scan/track.h"

namespace headrace {

/// Whose rows are read.
struct ShareKey {
  int64_t epoch = 0;
  int64_t lane = 0;
  size_t stream = 0;
};

/// Rows that are shuffled together, or else one portion's. It may have none.
struct RowWindow {
  struct Row {
    uint32_t part = 0;
    uint32_t row = 0;
  };

  Row at(int64_t row) const { return order.empty() ? Row{0, static_cast<uint32_t>(row)} : order[row]; }

  /// Its `row` and `token` are zero.
  ReadMark start;
  /// For whatever else is drawn in this pass.
  uint64_t pass_key = 0;
  std::vector<std::shared_ptr<const DecodedPortion>> parts;
  /// Empty unless rows are shuffled.
  std::vector<Row> order;
  int64_t rows = 0;
  /// What each row counts against the stream's weight.
  int64_t row_cost = 0;
  bool ends_round = false;
};

/// The cost of one document or token.
inline constexpr int64_t kUnitCost = int64_t{1} << 12;

/// One lane's rows of one stream, in their order. Saved states depend on it.
/// A pass shuffles the share's stretches, deals them to tracks, and takes a portion from each track in turn.
class WindowReader {
 public:
  /// Starts to read at once, at the mark's window.
  WindowReader(Crew& crew, ShareKey key, ReadMark start);

  /// After the end of a round comes the next round.
  std::shared_ptr<const RowWindow> next();

 private:
  void open_pass();
  std::vector<Stretch> stretches_of_pass() const;
  /// False if the pass ended first.
  bool gather(RowWindow& window);
  bool is_full(const RowWindow& window) const;
  /// Returns whether the round is over too.
  bool finish_pass();

  Crew& crew_;
  const ScanPlan& plan_;
  const ScanStream& stream_;
  ShareKey key_;
  /// The most rows in a round.
  int64_t quota_ = INT64_MAX;
  ReadMark mark_;
  uint64_t pass_key_ = 0;
  std::deque<Track> tracks_;
};

}  // namespace headrace
