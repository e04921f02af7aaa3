#include "headrace/loader/piece_stream.h"

#include <algorithm>

#include "headrace/base/error.h"

namespace headrace {
namespace {

constexpr int kReaderThreads = 4;
constexpr int kOpenerThreads = 4;
constexpr size_t kShardsAheadInOrder = 4;

int64_t estimate_working_set(const LoaderContext& context, const std::vector<ShardExtent>& shards) {
  int64_t file_bytes = 0;
  for (const ShardExtent& shard : shards) file_bytes += context.dataset.file(shard.file).size;
  const double decoded_bytes = context.profile.row_bytes * static_cast<double>(context.dataset.rows());
  return static_cast<int64_t>(std::min(static_cast<double>(file_bytes), decoded_bytes));
}

}  // namespace

PieceStream::PieceStream(const LoaderContext& context)
    : context_(context),
      shards_(context.dataset.shards()),
      readers_("headrace-read", kReaderThreads),
      session_(context.dataset.storage().start_reading({
          .mode = context.io,
          .pool = context.pool.get(),
          .counters = &context.counters->storage,
          .in_background = [this](std::function<void()> job) { readers_.submit(std::move(job)); },
          .working_set_bytes = estimate_working_set(context, shards_),
      })),
      openers_("headrace-open", kOpenerThreads),
      order_(context.order, context.dataset.rows(), 0) {}

PieceStream::~PieceStream() {
  cancel();
  openers_.stop();
  readers_.stop();
}

void PieceStream::seek(const EpochOrder& order, int64_t row) {
  order_ = order;
  shard_order_ = order.order_shards(shards_.size());
  opening_.clear();
  group_.clear();
  pieces_.clear();
  // Whole groups are passed over by their row counts, unopened.
  for (next_group_ = 0;; ++next_group_) {
    next_to_open_ = order.group_start(next_group_, shards_.size());
    int64_t group_rows = 0;
    for (size_t i = next_to_open_; i < order.group_start(next_group_ + 1, shards_.size()); ++i) {
      group_rows += shards_[shard_order_[i]].rows;
    }
    if (row < group_rows) break;
    row -= group_rows;
  }
  rows_to_skip_ = row;
}

FetchedPiece PieceStream::next() {
  Piece piece = next_piece();
  const ScopedTimer timer(context_.counters->metadata);
  while (piece.rows <= rows_to_skip_) {
    rows_to_skip_ -= piece.rows;
    piece = next_piece();
  }
  const int64_t skipped = std::exchange(rows_to_skip_, 0);
  const int64_t block_rows = group_[piece.shard].reader->block(piece.block).value_or(BlockExtent()).rows;
  return {fetch(piece), block_rows, piece.first_row + skipped, piece.rows - skipped};
}

PieceStream::OpenShard PieceStream::open(ShardExtent extent) {
  const ScopedTimer timer(context_.counters->metadata);
  OpenShard shard;
  shard.extent = extent;
  shard.reader = std::make_unique<ShardReader>(context_.dataset, extent.file, *session_, *context_.pool);
  // In file order a block is listed when its turn comes, so the first batch does not wait for a whole footer.
  while (list_block(shard) && context_.order.shuffle != Shuffle::None) {
  }
  return shard;
}

bool PieceStream::list_block(OpenShard& shard) const {
  const int64_t extent_end = shard.extent.first_row + shard.extent.rows;
  while (shard.listed_rows < extent_end) {
    if (is_cancelled_) fail(ErrorKind::Usage, "the iteration was stopped");
    const size_t index = shard.next_block++;
    const std::optional<BlockExtent> block = shard.reader->block(index);
    if (!block) fail(ErrorKind::Internal, "a file ran out of blocks unnoticed");
    shard.listed_rows = block->first_row + block->rows;
    const int64_t first = std::max(block->first_row, shard.extent.first_row);
    const int64_t rows = std::min(shard.listed_rows, extent_end) - first;
    if (rows > 0) {
      shard.blocks.push_back({0, index, first - block->first_row, rows, false});
      return true;
    }
  }
  // Looking for one more block lets the reader notice a file that holds more rows than it says.
  shard.reader->block(shard.next_block);
  return false;
}

void PieceStream::open_ahead() {
  const size_t ahead = context_.order.shuffle == Shuffle::None ? kShardsAheadInOrder : EpochOrder::kShardsInGroup;
  for (; opening_.size() < ahead && next_to_open_ < shard_order_.size(); ++next_to_open_) {
    const auto task = std::make_shared<std::packaged_task<OpenShard()>>(
        [this, extent = shards_[shard_order_[next_to_open_]]] { return open(extent); });
    opening_.push_back(task->get_future());
    openers_.submit([task] { (*task)(); });
  }
}

void PieceStream::start_group() {
  const size_t group = next_group_++;
  const size_t size = order_.group_start(group + 1, shards_.size()) - order_.group_start(group, shards_.size());
  group_.clear();
  open_ahead();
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
  open_ahead();
  const std::vector<Piece> pieces = order_.order_pieces(group, blocks);
  pieces_.assign(pieces.begin(), pieces.end());
}

Piece PieceStream::next_piece() {
  if (pieces_.empty() && context_.order.shuffle == Shuffle::None && !group_.empty()) {
    const ScopedTimer timer(context_.counters->metadata);
    if (list_block(group_[0])) return std::exchange(group_[0].blocks, {}).front();
  }
  if (pieces_.empty()) start_group();
  const Piece piece = pieces_.front();
  pieces_.pop_front();
  return piece;
}

std::shared_ptr<const FetchedBlock> PieceStream::fetch(const Piece& piece) {
  // A block that is cut would be brought in whole for each of its pieces.
  const int64_t limit = piece.is_cut ? 0 : context_.sizing.fetch_bytes - fetched_bytes_;
  std::shared_ptr<const FetchedBlock> block = group_[piece.shard].reader->fetch(piece.block, limit);
  const int64_t bytes = block->stored_bytes();
  if (bytes > limit) return block;
  fetched_bytes_ += bytes;
  return {block.get(), [this, bytes, block](const FetchedBlock* /*same*/) mutable {
            block.reset();
            fetched_bytes_ -= bytes;
          }};
}

}  // namespace headrace
