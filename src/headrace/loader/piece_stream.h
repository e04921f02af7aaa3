#pragma once

#include <atomic>
#include <cstdint>
#include <deque>
#include <future>
#include <memory>
#include <vector>

#include "headrace/dataset/shard_reader.h"
#include "headrace/exec/thread_pool.h"
#include "headrace/loader/context.h"
#include "headrace/order/epoch_order.h"

namespace headrace {

/// Rows of a block whose bytes are on their way.
struct FetchedPiece {
  std::shared_ptr<const FetchedBlock> block;
  int64_t block_rows = 0;
  int64_t first_row = 0;
  int64_t rows = 0;
};

/// Walks an epoch's line of rows: it opens shards ahead of their turn, and fetches their blocks in order.
/// One thread uses it, and any may cancel it. The context outlives it, and it outlives the blocks.
class PieceStream {
 public:
  explicit PieceStream(const LoaderContext& context);
  ~PieceStream();
  PieceStream(const PieceStream&) = delete;
  PieceStream& operator=(const PieceStream&) = delete;

  /// Moves to a row of an epoch. Files are opened afresh, so rows that the consumer wrote to do not come back.
  void seek(const EpochOrder& order, int64_t row);
  /// The next rows, which are never none. Callers stay within the epoch.
  FetchedPiece next();

  /// Makes `next` give up soon, with an error.
  void cancel() { is_cancelled_ = true; }

 private:
  struct OpenShard {
    ShardExtent extent;
    std::unique_ptr<ShardReader> reader;
    /// The listed blocks that hold some of the extent's rows.
    std::vector<Piece> blocks;
    size_t next_block = 0;
    int64_t listed_rows = 0;
  };

  OpenShard open(ShardExtent extent);
  bool list_block(OpenShard& shard) const;
  void open_ahead();
  void start_group();
  Piece next_piece();
  std::shared_ptr<const FetchedBlock> fetch(const Piece& piece);

  const LoaderContext& context_;
  const std::vector<ShardExtent> shards_;
  std::atomic<bool> is_cancelled_ = false;
  std::atomic<int64_t> fetched_bytes_ = 0;
  ThreadPool readers_;
  std::unique_ptr<ReadSession> session_;
  ThreadPool openers_;

  EpochOrder order_;
  std::vector<size_t> shard_order_;
  size_t next_group_ = 0;
  size_t next_to_open_ = 0;
  std::deque<std::future<OpenShard>> opening_;

  std::vector<OpenShard> group_;
  std::deque<Piece> pieces_;
  int64_t rows_to_skip_ = 0;
};

}  // namespace headrace
