#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "headrace/loader/chunk_rows.h"
#include "headrace/loader/piece_stream.h"

namespace headrace {

/// A chunk whose job will make it ready.
struct PlannedChunk {
  std::shared_ptr<Job> job;
  /// Null if its rows are picked from their blocks.
  std::shared_ptr<const std::vector<Array>> arrays;
  std::shared_ptr<const ChunkRows> source;
  int64_t rows = 0;
  double row_bytes = 0;
};

/// Cuts one lane's rows of one stream into chunks, fetching their blocks as it goes.
class Feed {
 public:
  Feed(const LoaderContext& context, ShardOpener& opener, int64_t lane, size_t stream)
      : context_(context),
        source_(context.source(stream)),
        lane_(lane),
        stream_(stream),
        pieces_(context, opener, stream) {}

  /// Moves to some of the rows that the lane takes in an epoch, and starts to open their files.
  void seek(int64_t epoch, Rows positions);
  bool has_rows() const { return positions_.count > 0; }
  /// Unless it is a window, or the last, its rows are a multiple of `unit`.
  PlannedChunk next(int64_t unit);

 private:
  void start_pass();
  Reuse foresee_reuse(const Share& share) const;

  void cut_window(Chunk& chunk);
  void cut_in_order(int64_t unit, Chunk& chunk);
  Segment& current() { return tracks_[track_]; }
  /// Makes sure that the current track has rows.
  void refill();
  void take(int64_t rows, Chunk& chunk);
  bool is_worth_own_chunk(int64_t rows) const;
  std::shared_ptr<BlockRun> start_run(std::shared_ptr<const FetchedBlock> block, int64_t rows);
  /// What is decoded twice if the next chunk opens cursors of its own. Nothing if it has to anyway.
  std::optional<double> waste_of_break() const;
  /// Whether the chunk ends in a block of its own, but must wait for others, and so would hold up all that block.
  bool bridges_blocks(const Chunk& chunk) const;
  /// Whether the next chunk takes over cursors.
  bool hand_over_or_break(Chunk& chunk);
  std::shared_ptr<Job> split_off_last_segment(Chunk& chunk);
  void forget_runs();

  const LoaderContext& context_;
  const StreamSource& source_;
  int64_t lane_;
  size_t stream_;

  int64_t epoch_ = 0;
  /// The rows yet to be planned: of the lane's share, and of the present pass.
  Rows positions_;
  Rows places_;
  PieceStream pieces_;

  /// For each track, what is left of its last piece. It keeps its run for as long as rows will be read from that.
  std::vector<Segment> tracks_;
  size_t track_ = 0;
  size_t runs_started_ = 0;
  bool is_continued_ = false;
  double current_row_bytes_ = 0;
  /// The last chunk's job, if it hands its cursors over.
  std::shared_ptr<const Job> handing_over_;
  /// The size of the chunks that wait for one another, up to the last.
  int64_t chain_bytes_ = 0;
};

}  // namespace headrace
