#include "headrace/order/epoch_order.h"

#include <algorithm>
#include <numeric>

#include "headrace/base/bytes.h"
#include "headrace/base/random.h"

namespace headrace {
namespace {

enum class Stage : uint8_t { Shards = 1, Pieces = 2, Rows = 3 };

Random random_for(uint64_t seed, int64_t epoch, Stage stage, uint64_t index) {
  return {seed, static_cast<uint64_t>(epoch), static_cast<uint64_t>(stage), index};
}

/// Where a part starts, when `total` is cut into nearly equal parts.
template <class Integer>
Integer part_start(Integer part, Integer parts, Integer total) {
  return static_cast<Integer>(static_cast<__uint128_t>(part) * total / parts);
}

}  // namespace

int64_t EpochOrder::batches() const {
  return settings_.last_batch == LastBatch::Drop ? rows_ / settings_.batch_size : ceil_div(rows_, settings_.batch_size);
}

int64_t EpochOrder::real_rows() const { return std::min(rows_, batches() * settings_.batch_size); }

std::vector<size_t> EpochOrder::order_shards(size_t shards) const {
  std::vector<size_t> order(shards);
  std::iota(order.begin(), order.end(), 0);
  if (settings_.shuffle != Shuffle::None)
    random_for(settings_.seed, epoch_, Stage::Shards, 0).shuffle(std::span(order));
  return order;
}

size_t EpochOrder::count_groups(size_t shards) const {
  return settings_.shuffle == Shuffle::None ? shards : (shards + kShardsInGroup - 1) / kShardsInGroup;
}

size_t EpochOrder::group_start(size_t group, size_t shards) const {
  return part_start(group, count_groups(shards), shards);
}

std::vector<Piece> EpochOrder::order_pieces(size_t group, std::span<const Piece> blocks) const {
  std::vector<Piece> pieces;
  for (const Piece& block : blocks) {
    const bool is_cut = settings_.shuffle == Shuffle::Rows && block.rows > 2 * settings_.piece_rows;
    const int64_t parts = is_cut ? ceil_div(block.rows, settings_.piece_rows) : 1;
    for (int64_t part = 0; part < parts; ++part) {
      const int64_t start = part_start(part, parts, block.rows);
      const int64_t rows = part_start(part + 1, parts, block.rows) - start;
      pieces.push_back({block.shard, block.block, block.first_row + start, rows, is_cut});
    }
  }
  if (settings_.shuffle != Shuffle::None) {
    random_for(settings_.seed, epoch_, Stage::Pieces, group).shuffle(std::span(pieces));
  }
  return pieces;
}

Window EpochOrder::window_of(int64_t batch) const {
  const int64_t total = batches();
  const int64_t windows = ceil_div(total, std::max<int64_t>(ceil_div(settings_.window_rows, settings_.batch_size), 1));
  // The last window that starts at or before the batch.
  const auto window = static_cast<int64_t>((static_cast<__uint128_t>(batch + 1) * windows - 1) / total);
  const int64_t first_row = part_start(window, windows, total) * settings_.batch_size;
  const int64_t end = window + 1 == windows ? rows_ : part_start(window + 1, windows, total) * settings_.batch_size;
  return {first_row, end - first_row};
}

std::vector<uint32_t> EpochOrder::permute(Window window) const {
  std::vector<uint32_t> places(window.rows);
  std::iota(places.begin(), places.end(), 0);
  random_for(settings_.seed, epoch_, Stage::Rows, window.first_row).shuffle(std::span(places));
  return places;
}

}  // namespace headrace
