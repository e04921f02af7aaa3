#pragma once

#include <bitset>
#include <cstdint>
#include <deque>
#include <future>
#include <memory>
#include <unordered_map>
#include <vector>

#include "headrace/loader/shard_opener.h"

namespace headrace {

/// Rows of a block whose bytes are on their way.
struct FetchedPiece {
  /// Null if it goes on from the track's last piece.
  std::shared_ptr<const FetchedBlock> block;
  int64_t block_rows = 0;
  Rows rows;
  size_t track = 0;
  bool is_continued = false;
};

/// When what a pass reads is needed again, for a cache to evict by.
struct Reuse {
  NextUse now = 0;
  /// By shard of the stream.
  std::unordered_map<size_t, NextUse> next;
};

/// Walks a pass's rows before they are permuted: it opens shards ahead of their turn, and fetches their blocks in
/// order.
class PieceStream {
 public:
  PieceStream(const LoaderContext& context, ShardOpener& opener, size_t stream)
      : context_(context), opener_(opener), stream_(stream) {}

  /// Starts to open the shards that hold these places.
  void seek(PassOrder order, Rows places, Reuse reuse);
  const PassOrder& order() const { return order_; }
  /// The next rows, which are never none. Callers stay within the places.
  FetchedPiece next();

 private:
  NextUse next_use_of(size_t shard) const;
  /// Past the few that a pass cannot do without, it lets no more than `most_bytes` of files be fetched.
  void open_ahead(int64_t most_bytes);
  void start_group();
  Piece next_piece();

  const LoaderContext& context_;
  ShardOpener& opener_;
  size_t stream_;

  PassOrder order_;
  Reuse reuse_;
  size_t next_group_ = 0;
  size_t next_to_open_ = 0;
  size_t end_to_open_ = 0;
  /// The shards between these are in groups that are read from start to end.
  size_t first_read_fully_ = 0;
  size_t end_read_fully_ = 0;
  std::deque<std::future<OpenShard>> opening_;

  std::vector<OpenShard> group_;
  std::deque<Piece> pieces_;
  int64_t rows_to_skip_ = 0;
  std::bitset<kMostTracks> is_continued_;
};

}  // namespace headrace
