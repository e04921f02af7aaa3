// The order alone, walked slot by slot over thousands of runs. The Python tests check it through the loader.
#include <gtest/gtest.h>

#include <algorithm>
#include <map>
#include <numeric>
#include <set>

#include "headrace/base/bytes.h"
#include "headrace/order/schedule.h"
#include "random_bytes.h"

namespace headrace {
namespace {

constexpr int kRuns = 2000;

struct RunSetup {
  OrderSettings settings;
  std::vector<std::vector<int64_t>> shard_rows;
};

RunSetup random_setup(Random& random) {
  RunSetup setup;
  OrderSettings& settings = setup.settings;
  settings.lanes = 1 + random_below(random, 6);
  settings.global_batch_size = settings.lanes * (1 + random_below(random, 6));
  settings.batching = static_cast<Batching>(random_below(random, 4));
  if (settings.batching == Batching::PerStream) settings.group_slots = settings.global_batch_size;
  if (settings.batching == Batching::DevicePerStream) {
    settings.group_slots = std::gcd(settings.global_batch_size, 1 + random_below(random, 12));
  }
  settings.shuffle = static_cast<Shuffle>(random_below(random, 3));
  settings.seed = random.next();
  Phase& phase = settings.phases.emplace_back();
  for (int64_t streams = 1 + random_below(random, 5); streams > 0; --streams) {
    std::vector<int64_t>& shards = setup.shard_rows.emplace_back(1 + random_below(random, 6));
    for (int64_t& rows : shards) rows = 1 + random_below(random, 25);
    const int64_t rows = std::reduce(shards.begin(), shards.end());
    phase.rows.push_back(random_below(random, 2) == 0 ? rows : 1 + random_below(random, 3 * rows));
    settings.windowings.push_back({1 + random_below(random, 30), 1 + random_below(random, 10)});
  }
  return setup;
}

std::vector<int64_t> count_by_walking(const Mix& mix, int64_t step, Slots slots, size_t streams) {
  std::vector<Run> runs;
  mix.append_runs(step, slots, runs);
  std::vector<int64_t> rows(streams);
  for (const Run run : runs) rows[run.stream] += run.rows;
  return rows;
}

void expect_prefix_counts(const Schedule& schedule, const Mix& mix, int64_t lane, std::vector<int64_t>& totals) {
  const int64_t width = schedule.settings().lane_slots();
  std::vector<int64_t> walked(totals.size());
  for (int64_t step = 0; step < mix.steps(); ++step) {
    const auto rows = count_by_walking(mix, step, {lane * width, (lane + 1) * width}, totals.size());
    std::ranges::transform(walked, rows, walked.begin(), std::plus());
    ASSERT_EQ(schedule.taken(lane, {0, step + 1}), walked);
  }
  std::ranges::transform(totals, walked, totals.begin(), std::plus());
}

TEST(Order, PrefixCountsEqualAWalkAndAddUpToTheWeights) {
  Random random{1};
  for (int run = 0; run < kRuns; ++run) {
    const auto [settings, shard_rows] = random_setup(random);
    const Schedule schedule(settings, shard_rows);
    std::vector<int64_t> totals(shard_rows.size());
    for (int64_t lane = 0; lane < settings.lanes; ++lane) {
      expect_prefix_counts(schedule, *schedule.leg_at({}).mix, lane, totals);
    }
    ASSERT_EQ(totals, settings.phases[0].rows) << run;
  }
}

TEST(Order, StratifiedQuotasVaryByOneAtMost) {
  Random random{2};
  for (int run = 0; run < kRuns; ++run) {
    OrderSettings settings = random_setup(random).settings;
    settings.batching = Batching::Stratified;
    settings.group_slots = 1;
    const std::vector<int64_t>& weights = settings.phases[0].rows;
    const Mix mix(settings, weights);
    std::vector<std::set<int64_t>> quotas(weights.size());
    for (int64_t step = 0; step < mix.full_steps(); ++step) {
      const auto rows = count_by_walking(mix, step, {0, settings.global_batch_size}, weights.size());
      for (size_t stream = 0; stream < rows.size(); ++stream) quotas[stream].insert(rows[stream]);
    }
    for (const std::set<int64_t>& seen : quotas)
      ASSERT_TRUE(seen.empty() || *seen.rbegin() - *seen.begin() <= 1) << run;
  }
}

TEST(Order, StratifiedCountsHoldAtAHugeStep) {
  const OrderSettings settings{.global_batch_size = 96, .lanes = 8, .batching = Batching::Stratified};
  const std::vector<int64_t> weights = {(int64_t{1} << 55) + 12345, (int64_t{1} << 53) + 7, 999'999'999'937};
  const Mix mix(settings, weights);
  for (const int64_t step : {mix.full_steps() / 3, mix.full_steps() - 1}) {
    for (int64_t lane = 0; lane < settings.lanes; ++lane) {
      std::vector<int64_t> walked = count_by_walking(mix, step, {lane * 12, (lane + 1) * 12}, 3);
      mix.add_taken(lane, step, walked);
      std::vector<int64_t> counted(3);
      mix.add_taken(lane, step + 1, counted);
      EXPECT_EQ(walked, counted);
    }
  }
  for (size_t stream = 0; stream < 3; ++stream) EXPECT_EQ(mix.taken_before(8, stream), weights[stream]);
}

/// Counts each (shard, row) that a lane reads. Each shard is one block.
void count_rows(const Schedule& schedule, size_t stream, const Share& share,
                std::map<std::pair<size_t, int64_t>, int64_t>& counts) {
  for (int64_t position = 0; position < share.size();) {
    const Pass pass = share.pass_at(position);
    const PassOrder order(schedule.settings(), stream, schedule.line(stream), pass);
    std::vector<std::pair<size_t, int64_t>> rows;
    for (size_t group = 0; std::ssize(rows) < pass.stretch.count; ++group) {
      std::vector<Piece> blocks;
      for (size_t i = order.group_start(group); i < order.group_start(group + 1); ++i) {
        blocks.push_back({order.shards()[i].shard, 0, order.shards()[i].rows});
      }
      for (const Piece& piece : order.order_pieces(group, blocks)) {
        for (int64_t row = piece.rows.first; row < piece.rows.end(); ++row) rows.emplace_back(piece.shard, row);
      }
    }
    const int64_t count = std::min(pass.places.count, share.size() - position);
    for (int64_t place = pass.places.first; place < pass.places.first + count; ++place) ++counts[rows[place]];
    position += count;
  }
}

TEST(Order, NoRowComesMoreThanOnceMoreOftenThanAnother) {
  Random random{3};
  for (int run = 0; run < kRuns; ++run) {
    const auto [settings, shard_rows] = random_setup(random);
    const Schedule schedule(settings, shard_rows);
    std::map<std::pair<size_t, int64_t>, int64_t> counts;
    for (int64_t lane = 0; lane < settings.lanes; ++lane)
      count_rows(schedule, 0, schedule.share(run % 5, lane, 0), counts);
    const int64_t rows = schedule.line(0).rows();
    const int64_t wanted = settings.phases[0].rows[0];
    ASSERT_EQ(std::ssize(counts), std::min(rows, wanted)) << run;
    for (const auto& [row, count] : counts)
      ASSERT_TRUE(count == wanted / rows || count == ceil_div(wanted, rows)) << run;
  }
}

TEST(Order, WindowsTileAPass) {
  Random random{4};
  for (int run = 0; run < 500; ++run) {
    const auto [settings, shard_rows] = random_setup(random);
    const Line line(settings, 0, shard_rows[0]);
    const PassOrder order(settings, 0, line, {.stretch = {0, line.rows()}});
    Rows current;
    for (int64_t place = 0; place < line.rows(); ++place) {
      const Rows window = order.window_at(place).places;
      ASSERT_EQ(window.first, place == current.end() ? place : current.first);
      ASSERT_LE(window.count, round_up(settings.windowings[0].window_rows, settings.window_unit()));
      current = window;
    }
    ASSERT_EQ(current.end(), line.rows());
  }
}

TEST(Order, EveryPermutationIsAsLikely) {
  constexpr uint64_t kKeys = 6000;
  std::map<std::vector<uint32_t>, int> counts;
  for (uint64_t key = 0; key < kKeys; ++key) ++counts[Window{{0, 3}, key}.permute()];
  ASSERT_EQ(counts.size(), 6);
  for (const auto& [permutation, count] : counts) EXPECT_NEAR(count, 1000, 120);
}

}  // namespace
}  // namespace headrace
