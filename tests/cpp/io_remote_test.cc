#include <gtest/gtest.h>

#include <algorithm>
#include <atomic>
#include <filesystem>
#include <future>
#include <mutex>
#include <random>
#include <thread>

#include "headrace/exec/parallel.h"
#include "headrace/io/remote_prefetcher.h"
#include "headrace/io/remote_storage.h"

namespace headrace {
namespace {

constexpr int64_t kFileBytes = 40 * kMiB;

uint8_t byte_at(int64_t offset) { return static_cast<uint8_t>(offset ^ (offset >> 8) ^ (offset >> 19)); }

/// Holds one file, and records what is asked of it.
class FakeStore final : public RemoteStore {
 public:
  std::optional<FileStatus> stat(const std::string& url) const override {
    return FileStatus{.path = url, .size = kFileBytes, .identity = url, .version = "1"};
  }
  std::vector<FileStatus> list(const std::string& /*folder*/) const override { return {}; }

  bool read(const FileStatus& /*file*/, ByteRange range, uint8_t* into) const override {
    ++arrived;
    is_stalled_.wait(true);
    if (failures_left.fetch_sub(1) > 0) throw TransientError("busy");
    for (int64_t i = 0; i < range.size; ++i) into[i] = byte_at(range.offset + i);
    const std::scoped_lock lock(mutex_);
    served_.push_back(range);
    return false;
  }
  void confirm(const FileStatus& /*file*/) const override {
    if (has_changed) fail(ErrorKind::Io, "changed");
  }
  int attempts() const override { return 3; }

  /// By offset.
  std::vector<ByteRange> served() const {
    const std::scoped_lock lock(mutex_);
    std::ranges::sort(served_, {}, &ByteRange::offset);
    return served_;
  }

  void stall(bool stalls) {
    is_stalled_ = stalls;
    is_stalled_.notify_all();
  }

  mutable std::atomic<int> arrived = 0;
  mutable std::atomic<int> failures_left = 0;
  std::atomic<bool> has_changed = false;

 private:
  std::atomic<bool> is_stalled_ = false;
  mutable std::mutex mutex_;
  mutable std::vector<ByteRange> served_;
};

struct RemoteReading : testing::Test {
  static void expect_read(ByteSource& source, ByteRange range) {
    const Buffer bytes = source.read(range);
    ASSERT_EQ(bytes.size(), range.size);
    for (int64_t i = 0; i < range.size; i += 1 + (range.size - i) / 500) {
      ASSERT_EQ(bytes.data()[i], byte_at(range.offset + i)) << "at " << range.offset + i;
    }
  }

  void expect_no_byte_twice() const {
    const std::vector<ByteRange> served = store->served();
    for (size_t i = 1; i < served.size(); ++i) EXPECT_GE(served[i].offset, served[i - 1].end());
  }

  void await_arrivals(int count) const {
    while (store->arrived < count) std::this_thread::yield();
  }

  std::shared_ptr<FakeStore> store = std::make_shared<FakeStore>();
  std::shared_ptr<const Storage> storage = remote_storage(store);
  BufferPool pool;
  IoCounters counters;
  std::unique_ptr<ReadSession> session = storage->start_reading({.pool = &pool, .counters = &counters});
  std::shared_ptr<File> file = session->open(storage->stat("fake://file").value_or(FileStatus()));

 protected:
  void TearDown() override { store->stall(false); }
};

TEST_F(RemoteReading, AFetchStartsAllItsRequestsWithoutWaiting) {
  store->stall(true);
  const auto block = file->fetch({{0, 10 * kMiB}, {10 * kMiB + 100, 10 * kMiB}, {30 * kMiB, kMiB}}, kFileBytes, 0);
  await_arrivals(3);
  store->stall(false);
  expect_read(*block, {0, 20 * kMiB + 100});
  expect_read(*block, {30 * kMiB, kMiB});
  EXPECT_EQ(counters.requests.value(), 3);
  EXPECT_EQ(counters.downloaded_bytes.value(), 21 * kMiB + 100);
}

TEST_F(RemoteReading, ManySessionsShareTheirThreadsAndIdleOnesEnd) {
  constexpr int kSessions = 10;
  const auto count_threads = [] {
    return std::ranges::distance(std::filesystem::directory_iterator("/proc/self/task"));
  };
  std::vector<ByteRange> ranges;
  for (int64_t offset = 0; offset < kFileBytes; offset += kMiB) ranges.push_back({offset, 100});
  const int64_t before = count_threads();
  const FileStatus status = storage->stat("fake://file").value_or(FileStatus());
  std::vector<std::unique_ptr<ReadSession>> sessions;
  std::vector<std::shared_ptr<ByteSource>> blocks;
  store->stall(true);
  for (int i = 0; i < kSessions; ++i) {
    sessions.push_back(storage->start_reading({.pool = &pool, .counters = &counters}));
    blocks.push_back(sessions.back()->open(status)->fetch(ranges, kFileBytes, 0));
  }
  EXPECT_LE(count_threads(), before + 1 + 192 + int64_t{4} * kSessions);
  store->stall(false);
  for (const auto& block : blocks) expect_read(*block, ranges.back());
  while (count_threads() > before) std::this_thread::sleep_for(std::chrono::milliseconds(20));
  expect_read(*sessions[0]->open(status)->fetch({{200, 100}}, kFileBytes, 0), {200, 100});
}

TEST_F(RemoteReading, BlocksAndLaterPassesReuseMetadata) {
  expect_read(*file, {kFileBytes - 8, 8});
  expect_read(*file, {kFileBytes - 20'000, 19'992});
  EXPECT_EQ(store->served().size(), 1);
  const FileStatus status = storage->stat("fake://file").value_or(FileStatus());
  file.reset();
  const ByteRange last{kFileBytes - kMiB, kMiB};
  expect_read(*session->open(status)->fetch({last}, kMiB, 0), last);
  expect_no_byte_twice();
}

TEST_F(RemoteReading, ALargeBlockFollowsItsReadersInFewRequests) {
  constexpr int64_t kColumn = 10 * kMiB;
  constexpr int64_t kPage = 64 * kKiB;
  const auto block = file->fetch({{0, kColumn}, {kColumn, kColumn}, {3 * kColumn, kColumn}}, 0, 0);
  for (int64_t done = 0; done < kColumn; done += kPage) {
    for (const int64_t column : {0, 1, 3}) expect_read(*block, {column * kColumn + done, kPage});
  }
  expect_no_byte_twice();
  EXPECT_EQ(counters.downloaded_bytes.value(), 3 * kColumn);
  EXPECT_LT(counters.requests.value(), 70);
  EXPECT_LT(pool.peak_bytes(), 20 * kMiB);
}

TEST_F(RemoteReading, AnyReadsFromAnyThreadsGiveTheFilesBytes) {
  for (const int64_t limit : {int64_t{0}, kMiB, kFileBytes}) {
    const auto block = file->fetch({{100, 6 * kMiB}, {7 * kMiB, 50}, {8 * kMiB, 4 * kMiB}}, limit, 0);
    parallel_for(4, 4, [&](size_t thread) {
      std::mt19937_64 random(thread + limit);
      for (int round = 0; round < 40; ++round) {
        const ByteRange range{static_cast<int64_t>(random() % (13 * kMiB)),
                              static_cast<int64_t>(random() % (1U << random() % 20))};
        if (round % 3 == 0) block->will_read(range);
        expect_read(round % 5 == 0 ? *file : *block, range);
      }
    });
    EXPECT_THROW(block->read({kFileBytes - 1, 2}), Error);
  }
}

TEST_F(RemoteReading, SmallNeighbouringBlocksShareRequestsOnceTheyQueue) {
  constexpr int64_t kBlocks = 1000;
  store->stall(true);
  std::vector<std::shared_ptr<ByteSource>> blocks;
  blocks.reserve(kBlocks);
  for (int64_t index = 0; index < kBlocks; ++index) blocks.push_back(file->fetch({{index * 1000, 1000}}, 1000, 0));
  store->stall(false);
  for (int64_t index = 0; index < kBlocks; ++index) expect_read(*blocks[index], {index * 1000, 1000});
  expect_no_byte_twice();
  EXPECT_LT(counters.requests.value(), kBlocks / 5);
}

TEST_F(RemoteReading, APrefetcherRunsAheadAcrossFilesAndWithinItsBound) {
  constexpr int64_t kMostAhead = 16 * kMiB;
  constexpr int64_t kStep = kMiB - 1;
  const FileStatus status = storage->stat("fake://file").value_or(FileStatus());
  const std::vector<io::Visit> visits{{&status, {0, 30 * kStep}, true}, {&status, {30 * kStep, kMiB}, false}};
  const auto prefetcher = std::make_shared<io::Prefetcher>(visits, *session, pool, kMostAhead);
  prefetcher->reach(0);
  const std::shared_ptr<File> first = prefetcher->session_for(0)->open(status);
  for (ByteRange range{0, kStep}; range.end() <= 30 * kStep; range.offset += kStep) {
    expect_read(*first->fetch({range}, range.size, 0), range);
    EXPECT_LE(counters.downloaded_bytes.value(), range.offset + kMostAhead + 5 * kMiB);
  }
  while (counters.downloaded_bytes.value() < 30 * kStep + kMiB) std::this_thread::yield();
  prefetcher->reach(1);
  expect_read(*prefetcher->session_for(1)->open(status), {30 * kStep + 100, 100});
  expect_no_byte_twice();
  EXPECT_LE(counters.requests.value(), 15);
  // What has been let go, or was never planned, comes from the file.
  expect_read(*first->fetch({{0, 100}}, 100, 0), {0, 100});
  expect_read(*first, {kFileBytes - 100, 100});
}

TEST_F(RemoteReading, TransientErrorsAreRetriedUpToALimit) {
  store->failures_left = 2;
  expect_read(*file, {0, 10});
  EXPECT_EQ(counters.retries.value(), 2);
  store->failures_left = 3;
  EXPECT_THROW(file->read({kMiB, 10}), Error);
}

TEST_F(RemoteReading, BytesThatArriveAfterAChangeAreRefused) {
  store->stall(true);
  const auto block = file->fetch({{0, kMiB}}, kMiB, 0);
  await_arrivals(1);
  store->has_changed = true;
  store->stall(false);
  EXPECT_THROW(block->read({0, 1}), Error);
}

TEST_F(RemoteReading, NobodyWaitsForAStalledRequestOnceItIsCancelled) {
  store->stall(true);
  const auto give_up = [] { fail(ErrorKind::Usage, "interrupted"); };
  EXPECT_THROW(parallel_for(2, 2, [&](size_t) { file->read({0, 1}); }, give_up), Error);

  auto reading = std::async(std::launch::async, [&] { file->read({0, 1}); });
  session->cancel();
  EXPECT_THROW(reading.get(), Error);
  file.reset();
  session.reset();
}

}  // namespace
}  // namespace headrace
