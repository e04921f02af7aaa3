#include <gtest/gtest.h>

#include <algorithm>
#include <map>
#include <numeric>

#include "headrace/base/bytes.h"
#include "headrace/order/epoch_order.h"
#include "random_bytes.h"

namespace headrace {
namespace {

OrderSettings random_settings(Random& random) {
  return {.batch_size = 1 + random_below(random, 40),
          .shuffle = Shuffle::Rows,
          .seed = random.next(),
          .last_batch = static_cast<LastBatch>(random_below(random, 3)),
          .window_rows = 1 + random_below(random, 300),
          .piece_rows = 1 + random_below(random, 30)};
}

TEST(EpochOrder, WindowsTileTheEpochInWholeBatches) {
  Random random{1};
  for (int trial = 0; trial < 500; ++trial) {
    const OrderSettings settings = random_settings(random);
    const int64_t rows = settings.batch_size + random_below(random, 2000);
    const EpochOrder order(settings, rows, 0);
    Window current;
    for (int64_t batch = 0; batch < order.batches(); ++batch) {
      const Window window = order.window_of(batch);
      const bool starts_window = batch * settings.batch_size == current.first_row + current.rows;
      ASSERT_EQ(window.first_row, starts_window ? batch * settings.batch_size : current.first_row);
      // The last also holds the rows that are dropped.
      ASSERT_LT(window.rows, round_up(settings.window_rows, settings.batch_size) + settings.batch_size);
      current = window;
    }
    ASSERT_EQ(current.first_row + current.rows, rows);
  }
}

TEST(EpochOrder, PiecesCoverEachBlockOnce) {
  Random random{2};
  for (int trial = 0; trial < 200; ++trial) {
    std::vector<Piece> blocks(5);
    for (size_t i = 0; i < blocks.size(); ++i)
      blocks[i] = {0, i, random_below(random, 9), 1 + random_below(random, 200)};
    std::vector<Piece> pieces = EpochOrder(random_settings(random), 1000, trial).order_pieces(0, blocks);
    std::ranges::sort(pieces, {}, &Piece::first_row);
    for (const Piece& piece : pieces) {
      Piece& rest = blocks[piece.block];
      ASSERT_EQ(piece.first_row, rest.first_row);
      rest.first_row += piece.rows;
      rest.rows -= piece.rows;
    }
    for (const Piece& rest : blocks) ASSERT_EQ(rest.rows, 0);
  }
}

TEST(EpochOrder, GroupsAreEvenAndBounded) {
  const EpochOrder order({.shuffle = Shuffle::Blocks}, 1, 0);
  for (size_t shards = 1; shards < 200; ++shards) {
    const size_t groups = order.count_groups(shards);
    ASSERT_EQ(order.group_start(groups, shards), shards);
    for (size_t group = 0; group < groups; ++group) {
      const size_t size = order.group_start(group + 1, shards) - order.group_start(group, shards);
      ASSERT_LE(size, EpochOrder::kShardsInGroup);
      ASSERT_GE(size, std::min(shards, EpochOrder::kShardsInGroup / 2));
    }
  }
}

TEST(EpochOrder, EveryPermutationIsAsLikely) {
  constexpr int kEpochs = 6000;
  std::map<std::vector<uint32_t>, int> counts;
  for (int epoch = 0; epoch < kEpochs; ++epoch) ++counts[EpochOrder({}, 3, epoch).permute({0, 3})];
  ASSERT_EQ(counts.size(), 6);
  for (const auto& [permutation, count] : counts) EXPECT_NEAR(count, 1000, 120);
}

}  // namespace
}  // namespace headrace
