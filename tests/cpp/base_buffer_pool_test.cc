#include <gtest/gtest.h>

#include <algorithm>
#include <thread>
#include <vector>

#include "headrace/base/buffer_pool.h"
#include "headrace/base/error.h"
#include "headrace/base/growing_buffer.h"
#include "headrace/base/random.h"
#include "headrace/base/system_memory.h"

namespace headrace {
namespace {

TEST(BufferPool, BuffersAreAlignedAndHaveWritableSlack) {
  BufferPool pool;
  for (const int64_t size : {0, 1, 448, 449, 512, 513, 4096, 262'080, 262'144, 3'000'000}) {
    const Buffer buffer = pool.allocate(size);
    EXPECT_EQ(buffer.size(), size);
    EXPECT_EQ(reinterpret_cast<uintptr_t>(buffer.data()) % BufferPool::kAlignment, 0U);
    std::memset(buffer.data(), 1, size + BufferPool::kSlack);
  }
}

TEST(BufferPool, TheLastFreedGoesOutFirst) {
  BufferPool pool;
  Buffer first = pool.allocate(1000);
  Buffer second = pool.allocate(1000);
  const uint8_t* last_freed = second.data();
  first = {};
  second = {};
  EXPECT_EQ(pool.allocate(1000).data(), last_freed);
}

TEST(BufferPool, ALargeRequestTakesAnIdleBufferOfUpToTwiceItsSize) {
  BufferPool pool;
  const uint8_t* idle = pool.allocate(10 * kMiB).data();
  EXPECT_EQ(pool.allocate(6 * kMiB).data(), idle);
  EXPECT_NE(pool.allocate(4 * kMiB).data(), idle);
}

TEST(BufferPool, ASliceKeepsItsMemoryFromReuse) {
  BufferPool pool;
  const Buffer slice = pool.allocate(1000).slice(10, 5);
  EXPECT_NE(pool.allocate(1000).data(), slice.data() - 10);
}

TEST(BufferPool, BuffersOutliveThePool) {
  const Buffer buffer = BufferPool().copy(as_bytes("still here"));
  EXPECT_EQ(as_text(buffer.bytes()), "still here");
}

TEST(BufferPool, SizesThatFallOutOfUseDoNotPileUp) {
  BufferPool pool(1024 * kMiB);
  for (int64_t size = kMiB; size <= 32 * kMiB; size += kMiB) pool.allocate(size);
  EXPECT_GE(pool.peak_bytes(), 32 * kMiB);
  EXPECT_LE(pool.peak_bytes(), 64 * kMiB);
}

TEST(BufferPool, TheNextPoolGetsTheMemoryOfTheLast) {
  // Nothing that is kept is this large, so all of that is dropped.
  BufferPool(0).allocate(system_memory::kMostKeptBytes + 1);
  ASSERT_EQ(system_memory::kept_bytes(), 0);
  BufferPool first(0);
  std::vector<Buffer> halves{first.allocate(3 * kMiB), first.allocate(3 * kMiB)};
  const uint8_t* start = halves[0].data();
  halves.clear();
  EXPECT_EQ(BufferPool().allocate(5 * kMiB).data(), start);

  const Buffer larger = BufferPool().allocate(20 * kMiB);
  EXPECT_EQ(system_memory::kept_bytes(), 0);
}

TEST(BufferPool, RefusesImpossibleSizes) {
  BufferPool pool;
  EXPECT_THROW(pool.allocate(-1), Error);
  EXPECT_THROW(pool.allocate(INT64_MAX), Error);
}

TEST(BufferPoolThreads, NoBufferIsHandedOutTwice) {
  BufferPool pool(64 * kKiB);
  const auto churn = [&pool](uint8_t mark) {
    Random random{mark};
    std::vector<Buffer> held(8);
    for (int round = 0; round < 1000; ++round) {
      Buffer& buffer = held[random.below(held.size())];
      ASSERT_EQ(std::ranges::count(buffer.bytes(), mark), buffer.size());
      buffer = pool.allocate(static_cast<int64_t>(random.below(1000)));
      std::memset(buffer.data(), mark, buffer.size());
    }
  };
  std::vector<std::jthread> threads(4);
  for (size_t i = 0; i < threads.size(); ++i) threads[i] = std::jthread(churn, i + 1);
}

TEST(GrowingBuffer, KeepsItsBytesAsItGrowsAndStartsAgainEmpty) {
  BufferPool pool;
  GrowingBuffer growing(pool);
  std::string expected;
  for (int number = 0; number < 3000; ++number) {
    const std::string text = std::to_string(number);
    growing.append(as_bytes(text).data(), std::ssize(text));
    expected += text;
  }
  EXPECT_EQ(as_text(growing.finish().bytes()), expected);
  EXPECT_TRUE(growing.finish().empty());
}

}  // namespace
}  // namespace headrace
