#include <gtest/gtest.h>

#include <algorithm>
#include <atomic>
#include <thread>
#include <vector>

#include "headrace/base/error.h"
#include "headrace/base/histogram.h"
#include "headrace/base/random.h"
#include "headrace/exec/thread_team.h"
#include "headrace/job/emulated_accelerator.h"

namespace headrace {
namespace {

TEST(Histogram, BoundsEachValueWithinASixteenth) {
  Random random({1});
  std::vector<int64_t> values(20'000);
  Histogram histogram;
  for (int64_t& value : values) {
    value = static_cast<int64_t>(random.below(uint64_t{1} << random.below(41)));
    histogram.add(value);
  }
  std::ranges::sort(values);

  auto value = values.begin();
  for (const auto& [bound, count] : histogram.buckets()) {
    ASSERT_LE(count, values.end() - value);
    EXPECT_LE(bound, *value + *value / 16);
    value += count;
    EXPECT_GE(bound, value[-1]);
  }
  EXPECT_EQ(value, values.end());
  EXPECT_EQ(histogram.buckets().back().first, values.back());
}

TEST(Histogram, LosesNothingBetweenThreadsOrPastItsRange) {
  Histogram histogram;
  EXPECT_TRUE(histogram.buckets().empty());
  const auto add_many = [&] {
    for (int i = 0; i < 10'000; ++i) histogram.add(7);
  };
  {
    const std::jthread other(add_many);
    add_many();
  }
  histogram.add(INT64_MAX);
  EXPECT_EQ(histogram.buckets(), (Histogram::Buckets{{7, 20'000}, {INT64_MAX, 1}}));
}

TEST(StepQueue, LetsTheHostRunTwoStepsAhead) {
  StepQueue queue;
  EXPECT_EQ(queue.push(100, 10), 0);
  EXPECT_EQ(queue.push(101, 10), 0);
  EXPECT_EQ(queue.push(102, 10), 110);
  EXPECT_EQ(queue.push(111, 10), 120);
  EXPECT_EQ(queue.end(), 140);
}

TEST(StepQueue, IdlesOnlyForALateBatchAndNeverCatchesUp) {
  StepQueue queue;
  queue.push(100, 10);
  queue.push(110, 10);
  EXPECT_EQ(queue.end(), 120);
  queue.push(125, 10);
  EXPECT_EQ(queue.end(), 135);
  queue.push(126, 10);
  EXPECT_EQ(queue.end(), 145);
}

TEST(ThreadTeam, RunsEachItemOnceBeforeItReturns) {
  for (const int threads : {1, 2, 5}) {
    ThreadTeam team("test", threads);
    for (size_t round = 0; round < 200; ++round) {
      std::vector<int> runs(round % 20);
      team.run(runs.size(), [&](size_t item) {
        if (item % 7 == 0) std::this_thread::yield();
        ++runs[item];
      });
      ASSERT_EQ(runs, std::vector<int>(runs.size(), 1));
    }
  }
}

TEST(ThreadTeam, RunsItemsAtTheSameTime) {
  ThreadTeam team("test", 3);
  std::atomic<int> arrived = 0;
  team.run(3, [&](size_t /*item*/) {
    ++arrived;
    while (arrived < 3) std::this_thread::yield();
  });
  EXPECT_EQ(arrived, 3);
}

TEST(ThreadTeam, PassesOnAnErrorAndCarriesOn) {
  ThreadTeam team("test", 3);
  EXPECT_THROW(team.run(10, [](size_t item) { corrupt("item ", item); }), Error);
  std::atomic<int> runs = 0;
  team.run(10, [&](size_t /*item*/) { ++runs; });
  EXPECT_EQ(runs, 10);
}

}  // namespace
}  // namespace headrace
