#include "headrace/loader/feed.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "headrace/loader/window.h"

namespace headrace {
namespace {

constexpr int64_t kLeastChunkBytes = 256 * kKiB;
// A chain of chunks is broken only once it has done this many times the work that the break wastes.
constexpr double kWorkPerWaste = 16;
// Windows are too large to plan long chains of.
constexpr double kWindowWorkPerWaste = 4;
// Copying a byte costs less than decoding one, by about this much.
constexpr double kCopiesPerDecode = 2;
// Bounds what tiny blocks hold, in cursors and open files, however few bytes they have.
constexpr size_t kEnoughSegments = 64;

std::shared_ptr<Job> job_for(ChunkWork& chunk) {
  auto job = std::make_shared<Job>(std::move(chunk.work));
  job->chunk = chunk.arrays;
  return job;
}

NextUse time_of(int64_t epoch, const Share& share, int64_t position) {
  return static_cast<double>(epoch) +
         static_cast<double>(position) / static_cast<double>(std::max<int64_t>(share.size(), 1));
}

}  // namespace

void Feed::seek(int64_t epoch, Rows positions) {
  epoch_ = epoch;
  positions_ = positions;
  if (has_rows()) start_pass();
}

void Feed::start_pass() {
  const Schedule& schedule = *context_.schedule;
  const Share share = schedule.share(epoch_, lane_, stream_);
  const Pass pass = share.pass_at(positions_.first);
  places_ = {pass.places.first, std::min(pass.places.count, positions_.count)};
  forget_runs();
  handing_over_.reset();

  PassOrder order(schedule.settings(), stream_, schedule.line(stream_), pass);
  Rows needed = places_;
  if (schedule.settings().shuffle == Shuffle::Rows) {
    needed.first = order.window_at(places_.first).places.first;
    needed.count = order.window_at(places_.end() - 1).places.end() - needed.first;
  }
  pieces_.seek(std::move(order), needed, source_.is_remote ? foresee_reuse(share) : Reuse());
}

Reuse Feed::foresee_reuse(const Share& share) const {
  const Schedule& schedule = *context_.schedule;
  const int64_t pass_end = positions_.first + share.pass_at(positions_.first).places.count;
  const bool is_last = pass_end >= share.size();
  const int64_t epoch = is_last ? epoch_ + 1 : epoch_;
  const int64_t position = is_last ? 0 : pass_end;
  const Share next_share = schedule.share(epoch, lane_, stream_);
  const Pass next = next_share.pass_at(position);

  Reuse reuse{.now = time_of(epoch_, share, positions_.first)};
  // A pass that starts in the middle of its order comes to the start last.
  int64_t place = next.stretch.count - next.places.first;
  const PassOrder order(schedule.settings(), stream_, schedule.line(stream_), next);
  for (const ShardPart& part : order.shards()) {
    reuse.next[part.shard] = time_of(epoch, next_share, position + place % next.stretch.count);
    place += part.rows.count;
  }
  return reuse;
}

PlannedChunk Feed::next(int64_t unit) {
  if (places_.count == 0) start_pass();
  Chunk chunk{.stream = stream_};
  if (context_.order().shuffle == Shuffle::Rows) {
    cut_window(chunk);
  } else {
    cut_in_order(unit, chunk);
  }
  for (Rows* left : {&positions_, &places_}) *left = {left->first + chunk.rows, left->count - chunk.rows};

  const int64_t rows_held = chunk.shuffled ? chunk.shuffled->window.places.count : chunk.rows;
  const int64_t bytes = chunk.bytes;
  PlannedChunk planned{.rows = chunk.rows, .row_bytes = static_cast<double>(bytes) / static_cast<double>(rows_held)};
  const bool hands_over = hand_over_or_break(chunk);
  if (context_.sizing.chunks[stream_].picks_rows) {
    ChunkWork picked = pick_from_blocks(context_, std::move(chunk));
    planned.job = job_for(picked);
    planned.source = std::move(picked.rows);
    return planned;
  }

  const std::shared_ptr<Job> opening = hands_over && bridges_blocks(chunk) ? split_off_last_segment(chunk) : nullptr;
  const auto decode = chunk.shuffled ? decode_window : decode_in_order;
  ChunkWork decoding = decode(context_, std::move(chunk));
  planned.job = job_for(decoding);
  planned.arrays = std::move(decoding.arrays);
  planned.source = std::move(decoding.rows);
  Job& job = *planned.job;
  job.bytes = bytes;
  job.follows = std::exchange(handing_over_, hands_over ? planned.job : nullptr);
  if (opening) {
    handing_over_ = job.opening = opening;
    job.inputs = {opening};
  }
  if ((opening || !job.follows) && context_.sizing.keeps_cursors) job.cursor_bytes = source_.profile.cursor_bytes;
  return planned;
}

void Feed::cut_window(Chunk& chunk) {
  const Window window = pieces_.order().window_at(places_.first);
  while (chunk.rows < window.places.count) {
    refill();
    take(window.places.count - chunk.rows, chunk);
  }
  chunk.shuffled = {window, places_.first - window.places.first};
  chunk.rows = std::min(places_.end(), window.places.end()) - places_.first;
}

// A chunk that lies within one block may be delivered without a copy. So large blocks get chunks of their own, and
// only the steps that straddle them are put together.
void Feed::cut_in_order(int64_t unit, Chunk& chunk) {
  int64_t end = places_.count;
  while (chunk.rows < end) {
    refill();
    const int64_t bytes_left = std::max<int64_t>(context_.sizing.chunks[stream_].bytes - chunk.bytes, 0);
    const auto rows_that_fit = static_cast<int64_t>(static_cast<double>(bytes_left) / current_row_bytes_);
    const int64_t next_boundary = round_up(std::max<int64_t>(chunk.rows, 1), unit);
    end = std::max(round_down(chunk.rows + rows_that_fit, unit), next_boundary);
    const int64_t whole_rows =
        round_down(current().rows - (chunk.segments.empty() ? 0 : next_boundary - chunk.rows), unit);
    if (chunk.segments.empty()) {
      if (is_worth_own_chunk(whole_rows)) end = std::min(end, whole_rows);
    } else if (chunk.segments.size() >= kEnoughSegments || is_worth_own_chunk(whole_rows)) {
      end = next_boundary;
    }
    end = std::min(end, places_.count);
    if (end > chunk.rows) take(end - chunk.rows, chunk);
  }
}

bool Feed::is_worth_own_chunk(int64_t rows) const {
  return static_cast<double>(rows) * current_row_bytes_ >= kLeastChunkBytes;
}

void Feed::refill() {
  if (current().rows > 0) return;
  FetchedPiece piece = pieces_.next();
  const size_t columns = source_.profile.columns.size();
  track_ = piece.track;
  is_continued_ = piece.is_continued;
  current() = {piece.block ? start_run(std::move(piece.block), piece.block_rows) : current().run, piece.rows.first,
               piece.rows.count};
  double row_bytes = 0;
  for (size_t column = 0; column < columns; ++column) row_bytes += bytes_per_row(source_, *current().run, column);
  current_row_bytes_ = std::max(row_bytes, 1.0);
}

void Feed::take(int64_t rows, Chunk& chunk) {
  Segment& left = current();
  rows = std::min(rows, left.rows);
  const bool hands_over = rows < left.rows || is_continued_;
  chunk.segments.push_back({left.run, left.first_row, rows, hands_over});
  chunk.rows += rows;
  chunk.bytes += static_cast<int64_t>(std::min(static_cast<double>(rows) * current_row_bytes_, 0x1p40));
  left = {hands_over ? left.run : nullptr, left.first_row + rows, left.rows - rows};
}

void Feed::forget_runs() {
  tracks_.assign(context_.order().windowings[stream_].tracks(), {});
  track_ = 0;
}

std::shared_ptr<BlockRun> Feed::start_run(std::shared_ptr<const FetchedBlock> block, int64_t rows) {
  std::vector<std::unique_ptr<Cursor>> cursors(source_.profile.columns.size());
  return std::make_shared<BlockRun>(BlockRun{std::move(block), rows, std::move(cursors), runs_started_++});
}

std::optional<double> Feed::waste_of_break() const {
  const Profile& profile = source_.profile;
  // A cursor that holds nothing skips for free.
  const double list_bytes = profile.cursor_bytes > 0 ? profile.list_bytes : 0;
  std::optional<double> waste;
  for (const Segment& left : tracks_) {
    if (!left.run) continue;
    waste = waste.value_or(0) + static_cast<double>(profile.cursor_bytes) +
            list_bytes * static_cast<double>(left.first_row);
  }
  return waste;
}

bool Feed::bridges_blocks(const Chunk& chunk) const {
  return context_.sizing.chunks[stream_].must_overlap && handing_over_ && !chunk.shuffled && tracks_.size() == 1 &&
         std::ranges::count(chunk.segments, chunk.segments.back().run, &Segment::run) == 1 && chunk.segments.size() > 1;
}

// A job of its own decodes the first rows of the new block, so that this starts a new chain, and nothing is decoded
// twice.
std::shared_ptr<Job> Feed::split_off_last_segment(Chunk& chunk) {
  const Segment last = chunk.segments.back();
  chunk.segments.pop_back();
  ChunkWork decoding = decode_in_order(context_, {.stream = stream_, .segments = {last}, .rows = last.rows});
  chunk.last_rows = decoding.arrays;
  chain_bytes_ = 0;
  return job_for(decoding);
}

bool Feed::hand_over_or_break(Chunk& chunk) {
  chain_bytes_ = (handing_over_ ? chain_bytes_ : 0) + chunk.bytes;
  const std::optional<double> waste = waste_of_break();
  if (waste && places_.count > 0 && context_.sizing.keeps_cursors) {
    if (!context_.sizing.chunks[stream_].must_overlap) return true;
    const double last_bytes = static_cast<double>(chunk.segments.back().rows) * current_row_bytes_;
    const double work_per_waste = chunk.shuffled ? kWindowWorkPerWaste : kWorkPerWaste;
    if (bridges_blocks(chunk) ? last_bytes < kCopiesPerDecode * *waste
                              : static_cast<double>(chain_bytes_) < work_per_waste * *waste) {
      return true;
    }
  }

  for (Segment& left : tracks_) {
    if (!left.run) continue;
    const auto backwards = std::views::reverse(chunk.segments);
    const auto last = std::ranges::find(backwards, left.run, &Segment::run);
    if (last != backwards.end()) last->hands_over = false;
    left.run = start_run(left.run->block, left.run->block_rows);
  }
  if (places_.count == 0) forget_runs();
  return false;
}

}  // namespace headrace
