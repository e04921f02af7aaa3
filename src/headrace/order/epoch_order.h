#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "headrace/order/settings.h"

namespace headrace {

/// Some rows of one block.
struct Piece {
  /// The shard's place in its group.
  size_t shard = 0;
  size_t block = 0;
  int64_t first_row = 0;
  int64_t rows = 0;
  /// Whether other parts of the block are read at other times.
  bool is_cut = false;
};

/// A run of an epoch's line of rows.
struct Window {
  int64_t first_row = 0;
  int64_t rows = 0;
};

/// The order of one epoch, as pure functions. Shards are shuffled and dealt into groups, which are read one after
/// another; each group's blocks are shuffled into one line of rows; and windows of that line are permuted.
/// Saved states depend on every result.
class EpochOrder {
 public:
  /// The shards whose blocks are mixed, and so are open together.
  static constexpr size_t kShardsInGroup = 16;

  EpochOrder(const OrderSettings& settings, int64_t rows, int64_t epoch)
      : settings_(settings), rows_(rows), epoch_(epoch) {}

  int64_t batches() const;
  /// The rows that are delivered, padding aside.
  int64_t real_rows() const;

  std::vector<size_t> order_shards(size_t shards) const;
  size_t count_groups(size_t shards) const;
  /// Where a group starts in that order.
  size_t group_start(size_t group, size_t shards) const;

  /// Takes a group's blocks in file order.
  std::vector<Piece> order_pieces(size_t group, std::span<const Piece> blocks) const;

  /// The window that holds a batch. Windows are whole batches, and of nearly equal size.
  Window window_of(int64_t batch) const;
  /// For each row delivered from the window, its place in it.
  std::vector<uint32_t> permute(Window window) const;

 private:
  OrderSettings settings_;
  int64_t rows_;
  int64_t epoch_;
};

}  // namespace headrace
