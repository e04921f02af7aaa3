#include "headrace/loader/planner.h"

#include <algorithm>

namespace headrace {
namespace {

constexpr int64_t kLeastChunkBytes = 256 * kKiB;
// A chain of chunks is broken only once it has done this many times the work that the break wastes.
constexpr double kWorkPerWaste = 16;
// Bounds what tiny blocks hold, in cursors and open files, however few bytes they have.
constexpr size_t kEnoughSegments = 64;

std::shared_ptr<BlockRun> start_run(std::shared_ptr<const FetchedBlock> block, int64_t rows, size_t columns) {
  return std::make_shared<BlockRun>(BlockRun{std::move(block), rows, std::vector<std::unique_ptr<Cursor>>(columns)});
}

}  // namespace

std::optional<Chunk> Planner::next() {
  if (steps_.end && steps_.first >= *steps_.end) return std::nullopt;
  const int64_t batch_size = context_.order.batch_size;
  const int64_t batches = EpochOrder(context_.order, context_.dataset.rows(), 0).batches();
  const EpochOrder order(context_.order, context_.dataset.rows(), steps_.epoch + steps_.first / batches);
  const int64_t batch = steps_.first % batches;
  const int64_t end_batch = steps_.end ? batch + std::min(batches - batch, *steps_.end - steps_.first) : batches;
  const int64_t row = batch * batch_size;
  const int64_t rows_left = std::min(end_batch * batch_size, order.real_rows()) - row;

  const bool shuffles_rows = context_.order.shuffle == Shuffle::Rows;
  const Window window = shuffles_rows ? order.window_of(batch) : Window{row, 0};
  if (batch == 0 || !is_positioned_) {
    current_ = {};
    is_handed_over_ = false;
    pieces_.seek(order, window.first_row);
    is_positioned_ = true;
  }

  Chunk chunk;
  chunk.continues = is_handed_over_;
  if (shuffles_rows) {
    while (chunk.real_rows < window.rows) {
      refill();
      take(window.rows - chunk.real_rows, chunk);
    }
    chunk.shuffled = {order, window, row - window.first_row};
    chunk.real_rows = std::min(rows_left, window.first_row + window.rows - row);
  } else {
    cut_in_order(rows_left, chunk);
  }
  if (context_.order.last_batch == LastBatch::Pad) {
    chunk.padding_rows = round_up(chunk.real_rows, batch_size) - chunk.real_rows;
  }
  hand_over_or_break(chunk);
  steps_.first += ceil_div(chunk.real_rows, batch_size);
  return chunk;
}

// A chunk that lies within one block may be delivered without a copy. So large blocks get chunks of their own, and
// only the batches that straddle them are put together.
void Planner::cut_in_order(int64_t rows_left, Chunk& chunk) {
  const int64_t batch_size = context_.order.batch_size;
  int64_t end = rows_left;
  while (chunk.real_rows < end) {
    refill();
    const int64_t bytes_left = std::max<int64_t>(context_.sizing.chunk_bytes - chunk.bytes, 0);
    const auto rows_that_fit = static_cast<int64_t>(static_cast<double>(bytes_left) / current_row_bytes_);
    const int64_t next_boundary = round_up(std::max<int64_t>(chunk.real_rows, 1), batch_size);
    end = std::max(round_down(chunk.real_rows + rows_that_fit, batch_size), next_boundary);
    if (chunk.segments.empty()) {
      if (is_worth_own_chunk(current_.rows)) end = std::min(end, round_down(current_.rows, batch_size));
    } else if (chunk.segments.size() >= kEnoughSegments ||
               is_worth_own_chunk(current_.rows - (next_boundary - chunk.real_rows))) {
      end = next_boundary;
    }
    end = std::min(end, rows_left);
    if (end > chunk.real_rows) take(end - chunk.real_rows, chunk);
  }
}

bool Planner::is_worth_own_chunk(int64_t rows) const {
  return static_cast<double>(round_down(rows, context_.order.batch_size)) * current_row_bytes_ >= kLeastChunkBytes;
}

void Planner::refill() {
  if (current_.rows > 0) return;
  FetchedPiece piece = pieces_.next();
  const size_t columns = context_.profile.columns.size();
  current_ = {start_run(std::move(piece.block), piece.block_rows, columns), piece.first_row, piece.rows};
  double row_bytes = 0;
  for (size_t column = 0; column < columns; ++column) row_bytes += bytes_per_row(context_, *current_.run, column);
  current_row_bytes_ = std::max(row_bytes, 1.0);
}

void Planner::take(int64_t rows, Chunk& chunk) {
  rows = std::min(rows, current_.rows);
  chunk.segments.push_back({current_.run, current_.first_row, rows});
  chunk.real_rows += rows;
  chunk.bytes += static_cast<int64_t>(std::min(static_cast<double>(rows) * current_row_bytes_, 0x1p40));
  current_.first_row += rows;
  current_.rows -= rows;
  if (current_.rows == 0) current_.run.reset();
}

void Planner::hand_over_or_break(Chunk& chunk) {
  chain_bytes_ = (chunk.continues ? chain_bytes_ : 0) + chunk.bytes;
  is_handed_over_ = false;
  if (current_.run != chunk.segments.back().run) return;

  const Profile& profile = context_.profile;
  const double waste =
      static_cast<double>(profile.cursor_bytes) + profile.list_bytes * static_cast<double>(current_.first_row);
  const bool is_cheap_to_break = static_cast<double>(chain_bytes_) >= kWorkPerWaste * waste;
  if (!context_.sizing.keeps_cursors || (context_.sizing.needs_parallel_chunks && is_cheap_to_break)) {
    current_.run = start_run(current_.run->block, current_.run->block_rows, profile.columns.size());
  } else {
    is_handed_over_ = chunk.segments.back().hands_over = true;
  }
}

}  // namespace headrace
