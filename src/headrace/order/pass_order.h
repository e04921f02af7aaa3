#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "headrace/order/share.h"

namespace headrace {

/// Some rows of one of a stream's shards.
struct ShardPart {
  size_t shard = 0;
  Rows rows;
};

/// A stream's shards end to end, shuffled once for all epochs.
class Line {
 public:
  /// No shard is empty.
  Line(const OrderSettings& settings, size_t stream, std::span<const int64_t> shard_rows);

  int64_t rows() const { return starts_.back(); }
  std::vector<ShardPart> cut(Rows stretch) const;

 private:
  std::vector<size_t> shards_;
  std::vector<int64_t> starts_{0};
};

/// Some rows of one block.
struct Piece {
  /// The shard's place in its group.
  size_t shard = 0;
  size_t block = 0;
  Rows rows;
  size_t track = 0;
  /// Whether the track's next piece goes on from this one.
  bool is_continued = false;
  /// Whether the block is read in several places.
  bool is_shared = false;
};

/// Places of a pass whose rows are permuted among themselves.
struct Window {
  /// For each row delivered from the window, its place in it.
  std::vector<uint32_t> permute() const;

  Rows places;
  uint64_t key = 0;
};

/// The order of one pass. Its shards are shuffled and dealt into groups, which are read one after another. A group's
/// blocks are shuffled, laid end to end and cut into tracks, which are read side by side. So a window draws on many
/// places, and yet each is read straight on. Windows of the resulting rows are permuted.
class PassOrder {
 public:
  PassOrder() = default;
  PassOrder(const OrderSettings& settings, size_t stream, const Line& line, const Pass& pass);

  /// The most shards whose blocks a lane mixes, and so has open together.
  static int64_t shards_in_group(int64_t lanes);

  const std::vector<ShardPart>& shards() const { return shards_; }
  /// Where a group starts among them.
  size_t group_start(size_t group) const;

  struct GroupPlace {
    size_t group = 0;
    int64_t rows_into = 0;
  };
  /// Follows from the shards' row counts alone.
  GroupPlace find(int64_t place) const;

  /// Takes a group's blocks in file order.
  std::vector<Piece> order_pieces(size_t group, std::vector<Piece> blocks) const;

  /// Windows are of nearly equal size.
  Window window_at(int64_t place) const;

 private:
  Shuffle shuffle_ = Shuffle::None;
  Windowing windowing_;
  int64_t window_unit_ = 1;
  Pass pass_;
  std::vector<ShardPart> shards_;
  int64_t groups_ = 0;
};

}  // namespace headrace
