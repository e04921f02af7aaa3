#include "headrace/order/pass_order.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <utility>

#include "headrace/base/bytes.h"
#include "headrace/base/random.h"
#include "headrace/order/fractions.h"

namespace headrace {
namespace {

enum class Stage : uint8_t { Line = 1, Shards = 2, Pieces = 3, Rows = 4 };

Random random_for(uint64_t key, Stage stage, uint64_t index) { return {key, static_cast<uint64_t>(stage), index}; }

bool have_one_block(const Piece& first, const Piece& second) {
  return first.shard == second.shard && first.block == second.block;
}

/// Takes the pieces by track, and within one in order.
void mark_neighbours(std::span<Piece> pieces) {
  std::map<std::pair<size_t, size_t>, int> runs_in_block;
  for (size_t i = 0; i < pieces.size(); ++i) {
    Piece& piece = pieces[i];
    const Piece* next = i + 1 < pieces.size() ? &pieces[i + 1] : nullptr;
    piece.is_continued = next != nullptr && next->track == piece.track && have_one_block(piece, *next) &&
                         next->rows.first == piece.rows.end();
    if (!piece.is_continued) ++runs_in_block[{piece.shard, piece.block}];
  }
  for (Piece& piece : pieces) piece.is_shared = runs_in_block[{piece.shard, piece.block}] > 1;
}

std::vector<Piece> read_side_by_side(std::vector<Piece> pieces, int64_t tracks) {
  int64_t rows = 0;
  for (const Piece& piece : pieces) rows += piece.rows.count;
  // How far along its track each piece starts, and which piece it is.
  std::vector<std::pair<int64_t, size_t>> turns;
  int64_t row = 0;
  for (Piece& piece : pieces) {
    const int64_t track = part_of(row, tracks, rows);
    piece.track = track;
    turns.emplace_back(row - part_start(track, tracks, rows), turns.size());
    row += piece.rows.count;
  }
  mark_neighbours(pieces);
  std::ranges::sort(turns);
  std::vector<Piece> ordered(pieces.size());
  std::ranges::transform(turns, ordered.begin(), [&](const auto& turn) { return pieces[turn.second]; });
  return ordered;
}

}  // namespace

Line::Line(const OrderSettings& settings, size_t stream, std::span<const int64_t> shard_rows)
    : shards_(shard_rows.size()) {
  std::iota(shards_.begin(), shards_.end(), 0);
  if (settings.shuffle != Shuffle::None) random_for(settings.seed, Stage::Line, stream).shuffle(std::span(shards_));
  for (const size_t shard : shards_) starts_.push_back(starts_.back() + shard_rows[shard]);
}

std::vector<ShardPart> Line::cut(Rows stretch) const {
  std::vector<ShardPart> parts;
  size_t place = std::ranges::upper_bound(starts_, stretch.first) - starts_.begin() - 1;
  for (int64_t row = stretch.first; row < stretch.end(); row = starts_[++place]) {
    parts.push_back({shards_[place], {row - starts_[place], std::min(starts_[place + 1], stretch.end()) - row}});
  }
  return parts;
}

std::vector<uint32_t> Window::permute() const {
  std::vector<uint32_t> order(places.count);
  std::iota(order.begin(), order.end(), 0);
  random_for(key, Stage::Rows, places.first).shuffle(std::span(order));
  return order;
}

// Many lanes mix many shards between them, and one rank may serve them all.
int64_t PassOrder::shards_in_group(int64_t lanes) { return std::clamp<int64_t>(64 / lanes, 4, 16); }

PassOrder::PassOrder(const OrderSettings& settings, size_t stream, const Line& line, const Pass& pass)
    : shuffle_(settings.shuffle),
      windowing_(settings.windowings[stream]),
      window_unit_(settings.window_unit()),
      pass_(pass),
      shards_(line.cut(pass.stretch)),
      groups_(std::ssize(shards_)) {
  if (shuffle_ == Shuffle::None) return;
  random_for(pass.key, Stage::Shards, 0).shuffle(std::span(shards_));
  groups_ = ceil_div(groups_, shards_in_group(settings.lanes));
}

size_t PassOrder::group_start(size_t group) const {
  return part_start(static_cast<int64_t>(group), groups_, std::ssize(shards_));
}

PassOrder::GroupPlace PassOrder::find(int64_t place) const {
  for (size_t group = 0;; ++group) {
    int64_t rows = 0;
    for (size_t i = group_start(group), end = group_start(group + 1); i < end; ++i) rows += shards_[i].rows.count;
    if (place < rows) return {group, place};
    place -= rows;
  }
}

std::vector<Piece> PassOrder::order_pieces(size_t group, std::vector<Piece> blocks) const {
  if (shuffle_ == Shuffle::None) return blocks;
  Random random = random_for(pass_.key, Stage::Pieces, group);
  random.shuffle(std::span(blocks));
  const auto is_cut = [this](const Piece& block) { return windowing_.cuts(block.rows.count); };
  if (std::ranges::none_of(blocks, is_cut)) return blocks;

  std::vector<Piece> pieces;
  for (const Piece& block : blocks) {
    const int64_t rows = block.rows.count;
    const int64_t parts = is_cut(block) ? ceil_div(rows, windowing_.piece_rows) : 1;
    for (int64_t part = 0; part < parts; ++part) {
      const int64_t start = part_start(part, parts, rows);
      pieces.push_back(
          {block.shard, block.block, {block.rows.first + start, part_start(part + 1, parts, rows) - start}});
    }
  }
  // Otherwise the windows of one large block would be the same in every epoch.
  std::ranges::rotate(pieces, pieces.begin() + static_cast<int64_t>(random.below(pieces.size())));
  return read_side_by_side(std::move(pieces), windowing_.tracks());
}

Window PassOrder::window_at(int64_t place) const {
  const int64_t rows = pass_.stretch.count;
  const int64_t units = ceil_div(rows, window_unit_);
  const int64_t windows = ceil_div(units, ceil_div(windowing_.window_rows, window_unit_));
  const int64_t window = part_of(place / window_unit_, windows, units);
  const int64_t first = part_start(window, windows, units) * window_unit_;
  return {{first, std::min(part_start(window + 1, windows, units) * window_unit_, rows) - first}, pass_.key};
}

}  // namespace headrace
