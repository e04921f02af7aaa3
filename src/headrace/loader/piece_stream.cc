#include "headrace/loader/piece_stream.h"

#include <algorithm>
#include <utility>

namespace headrace {
namespace {

constexpr int64_t kShardsAheadInOrder = 4;
// For all of a rank's lanes together. Small files would otherwise be read at a few for each round trip.
constexpr int64_t kRemoteShardsAhead = 64;
// Until the first files have come, more would take the link from them and delay the first batch.
constexpr int64_t kFirstBytesAhead = 64 * kMiB;

}  // namespace

void PieceStream::seek(PassOrder order, Rows places, Reuse reuse) {
  order_ = std::move(order);
  reuse_ = std::move(reuse);
  opening_.clear();
  group_.clear();
  pieces_.clear();
  is_continued_.reset();
  // Whole groups are passed over by their row counts, unopened.
  const PassOrder::GroupPlace start = order_.find(places.first);
  next_group_ = start.group;
  rows_to_skip_ = start.rows_into;
  next_to_open_ = order_.group_start(start.group);
  const size_t last_group = order_.find(places.end() - 1).group;
  end_to_open_ = order_.group_start(last_group + 1);

  int64_t rows_opened = 0;
  for (size_t i = 0; i < end_to_open_; ++i) rows_opened += order_.shards()[i].rows.count;
  first_read_fully_ = rows_to_skip_ == 0 ? next_to_open_ : order_.group_start(start.group + 1);
  end_read_fully_ = rows_opened == places.end() ? end_to_open_ : order_.group_start(last_group);
  open_ahead(kFirstBytesAhead);
}

NextUse PieceStream::next_use_of(size_t shard) const {
  const auto reuse = reuse_.next.find(shard);
  return reuse == reuse_.next.end() ? reuse_.now : reuse->second;
}

FetchedPiece PieceStream::next() {
  Piece piece = next_piece();
  const ScopedTimer timer(context_.counters->metadata);
  while (piece.rows.count <= rows_to_skip_) {
    rows_to_skip_ -= piece.rows.count;
    piece = next_piece();
  }
  const int64_t skipped = std::exchange(rows_to_skip_, 0);
  OpenShard& shard = group_[piece.shard];
  const BlockExtent block = shard.reader->block(piece.block).value_or(BlockExtent());
  FetchedPiece fetched{
      nullptr, block.rows, {piece.rows.first + skipped, piece.rows.count - skipped}, piece.track, piece.is_continued};
  const bool goes_on = is_continued_[piece.track];
  is_continued_[piece.track] = piece.is_continued;
  if (goes_on) return fetched;

  // A block on a lane's border may yet be needed by the neighbour.
  const bool is_on_border = block.first_row < shard.rows.first || block.first_row + block.rows > shard.rows.end();
  const NextUse next_use = piece.is_shared || is_on_border ? reuse_.now : next_use_of(shard.shard);
  // A block that is read in several parts would be brought in whole for each.
  const bool is_wanted_whole = 2 * piece.rows.count >= block.rows;
  fetched.block = opener_.fetch(shard, piece.block, is_wanted_whole, next_use);
  return fetched;
}

void PieceStream::open_ahead(int64_t most_bytes) {
  const OrderSettings& order = context_.order();
  const int64_t lanes = context_.seat.lanes();
  const int64_t least =
      order.shuffle == Shuffle::None ? ceil_div(kShardsAheadInOrder, lanes) : PassOrder::shards_in_group(order.lanes);
  const int64_t ahead = context_.source(stream_).is_remote ? std::max(least, kRemoteShardsAhead / lanes) : least;
  for (; std::ssize(opening_) < ahead && next_to_open_ < end_to_open_; ++next_to_open_) {
    const ShardPart part = order_.shards()[next_to_open_];
    if (std::ssize(opening_) >= least && !opener_.has_room_for(stream_, part, most_bytes)) return;
    const bool is_read_fully = next_to_open_ >= first_read_fully_ && next_to_open_ < end_read_fully_;
    opening_.push_back(
        opener_.open(stream_, part, is_read_fully ? std::optional(next_use_of(part.shard)) : std::nullopt));
  }
}

void PieceStream::start_group() {
  const size_t group = next_group_++;
  const size_t size = order_.group_start(group + 1) - order_.group_start(group);
  group_.clear();
  std::vector<Piece> blocks;
  while (group_.size() < size) {
    OpenShard shard = opening_.front().get();
    opening_.pop_front();
    for (Piece block : std::exchange(shard.blocks, {})) {
      block.shard = group_.size();
      blocks.push_back(block);
    }
    group_.push_back(std::move(shard));
  }
  open_ahead(INT64_MAX);
  const std::vector<Piece> pieces = order_.order_pieces(group, std::move(blocks));
  pieces_.assign(pieces.begin(), pieces.end());
}

Piece PieceStream::next_piece() {
  if (pieces_.empty() && context_.order().shuffle == Shuffle::None && !group_.empty()) {
    const ScopedTimer timer(context_.counters->metadata);
    if (opener_.list_block(group_[0])) return std::exchange(group_[0].blocks, {}).front();
  }
  if (pieces_.empty()) start_group();
  const Piece piece = pieces_.front();
  pieces_.pop_front();
  return piece;
}

}  // namespace headrace
