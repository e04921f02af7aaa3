#include <fcntl.h>
#include <gtest/gtest.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <thread>

#include "fixtures.h"
#include "headrace/base/error.h"
#include "headrace/base/random.h"
#include "headrace/io/local_storage.h"
#include "headrace/io/mapped_file.h"
#include "headrace/io/mode_choice.h"

namespace headrace {
namespace {

namespace fs = std::filesystem;

constexpr int64_t kNoLimit = int64_t{1} << 40;
// Ends inside a page, and holds a whole huge page after the first.
constexpr int64_t kFileSize = 5 * kMiB + 123;

testing::AssertionResult fails_with(ErrorKind kind, std::string_view text, const std::function<void()>& action) {
  try {
    action();
  } catch (const Error& error) {
    if (error.kind() == kind && error.message().find(text) != std::string::npos) return testing::AssertionSuccess();
    return testing::AssertionFailure() << "another error: " << error.message();
  }
  return testing::AssertionFailure() << "no error";
}

std::vector<ByteRange> spaced_ranges(int64_t count, int64_t size, int64_t stride) {
  std::vector<ByteRange> ranges(count);
  for (int64_t i = 0; i < count; ++i) ranges[i] = {.offset = 5 + i * stride, .size = size};
  return ranges;
}

class LocalStorageTest : public testing::Test {
 protected:
  void SetUp() override {
    ASSERT_NE(mkdtemp(folder_.data()), nullptr);
    Random random{1};
    for (char& byte : content_) byte = static_cast<char>(random.next());
    status_ = write("data", content_);
  }

  void TearDown() override { fs::remove_all(folder_); }

  std::string path_of(const std::string& name) const { return concat(folder_, "/", name); }
  FileStatus status_of(const std::string& name) const { return storage_->stat(path_of(name)).value_or(FileStatus()); }

  FileStatus write(const std::string& name, const std::string& text) const {
    std::ofstream(path_of(name)) << text;
    return status_of(name);
  }

  bool is_mapped() const {
    std::ifstream mappings("/proc/self/maps");
    for (std::string line; std::getline(mappings, line);) {
      if (line.ends_with(status_.path)) return true;
    }
    return false;
  }

  void evict() const {
    const io::Descriptor file(status_, io::Access::Buffered);
    fdatasync(file.number());
    posix_fadvise(file.number(), 0, 0, POSIX_FADV_DONTNEED);
  }

  /// Background jobs are queued, and run only if the test runs them.
  ReadOptions options_for(IoMode mode) {
    const auto queue = [this](std::function<void()> job) { jobs_.push_back(std::move(job)); };
    return {.mode = mode, .pool = &pool_, .counters = &counters_, .in_background = queue};
  }

  std::shared_ptr<File> open(IoMode mode) {
    session_ = storage_->start_reading(options_for(mode));
    return session_->open(status_);
  }

  void run_jobs() {
    for (const auto& job : std::exchange(jobs_, {})) job();
  }

  bool is_content(const Buffer& buffer, ByteRange range) const {
    return as_text(buffer.bytes()) == std::string_view(content_).substr(range.offset, range.size);
  }

  void expect_content(ByteSource& source, const std::vector<ByteRange>& ranges) const {
    for (const ByteRange range : ranges) {
      EXPECT_TRUE(is_content(source.read(range), range)) << range.size << " bytes at " << range.offset;
    }
  }

  std::shared_ptr<const Storage> storage_ = local_storage();
  std::string folder_ = testing::TempDir() + "headrace-io-XXXXXX";
  std::string content_ = std::string(kFileSize, '\0');
  FileStatus status_;
  BufferPool pool_;
  IoCounters counters_;
  io::MappedFiles mapped_;
  std::optional<io::MappedReading> reading_{mapped_};
  std::vector<std::function<void()>> jobs_;
  std::unique_ptr<ReadSession> session_;
};

TEST_F(LocalStorageTest, ListsByNameAndFollowsLinks) {
  fs::create_directory(path_of("folder"));
  fs::create_symlink(path_of("data"), path_of("link"));
  fs::create_symlink(path_of("nothing"), path_of("broken"));
  const std::vector<FileStatus> entries = storage_->list(folder_);
  std::vector<std::string> paths(entries.size());
  std::ranges::transform(entries, paths.begin(), &FileStatus::path);
  ASSERT_EQ(paths, (std::vector{path_of("broken"), path_of("data"), path_of("folder"), path_of("link")}));
  EXPECT_EQ(entries[0].size, -1);
  EXPECT_TRUE(entries[2].is_directory);
  EXPECT_EQ(entries[3].size, kFileSize);
  EXPECT_EQ(status_of("link").identity, status_.identity);
  EXPECT_NE(status_of("folder").identity, status_.identity);
}

TEST_F(LocalStorageTest, ReportsMissingPaths) {
  EXPECT_FALSE(storage_->stat(path_of("nothing")));
  EXPECT_FALSE(storage_->stat(path_of("data/nothing")));
  EXPECT_TRUE(fails_with(ErrorKind::Io, "nothing: No such file", [&] { storage_->list(path_of("nothing")); }));
  fs::remove(status_.path);
  EXPECT_TRUE(fails_with(ErrorKind::Io, "No such file", [&] { open(IoMode::Auto); }));
}

TEST_F(LocalStorageTest, RefusesAPipeWithoutBlocking) {
  ASSERT_EQ(mkfifo(path_of("pipe").c_str(), 0600), 0);
  status_ = status_of("pipe");
  EXPECT_TRUE(fails_with(ErrorKind::Io, "not a regular file", [&] { open(IoMode::Auto); }));
}

TEST_F(LocalStorageTest, NoticesAChangeWhenItReopensAFile) {
  const auto file = open(IoMode::Pread);
  std::vector<std::shared_ptr<File>> others(100);
  for (auto& other : others) other = session_->open(status_);
  fs::last_write_time(status_.path, fs::last_write_time(status_.path) + std::chrono::hours(1));
  EXPECT_TRUE(fails_with(ErrorKind::Io, "changed", [&] { file->read({0, 1}); }));
}

TEST_F(LocalStorageTest, ATruncationAfterFetchingFailsEveryCopyingRead) {
  for (const IoMode mode : {IoMode::Pread, IoMode::Direct}) {
    status_ = write("data", content_);
    const auto file = open(mode);
    const auto source = file->fetch({{0, kFileSize}}, kNoLimit, kNeverAgain);
    fs::resize_file(status_.path, 5000);
    run_jobs();
    for (const int64_t offset : {int64_t{4000}, kMiB}) {
      EXPECT_TRUE(fails_with(ErrorKind::Io, "changed", [&] { source->read({offset, 2000}); }));
      EXPECT_TRUE(fails_with(ErrorKind::Io, "changed", [&] { file->read({offset, 2000}); }));
    }
  }
}

TEST_F(LocalStorageTest, NeighbouringBlocksShareAMappingThatTheNextFetchUnmaps) {
  const auto file = open(IoMode::Mmap);
  io::read_in_place([&] {
    const Buffer first = file->fetch({{0, 100}}, kNoLimit, kNeverAgain)->read({0, 100});
    const Buffer second = file->fetch({{kMiB, 100}}, kNoLimit, kNeverAgain)->read({kMiB, 100});
    EXPECT_EQ(second.data(), first.data() + kMiB);
  });
  EXPECT_TRUE(is_mapped());
  file->fetch({}, kNoLimit, kNeverAgain);
  EXPECT_FALSE(is_mapped());
}

TEST_F(LocalStorageTest, AThreadThatCannotAnswerForAMappingGetsACopy) {
  reading_.reset();
  const auto source = open(IoMode::Mmap)->fetch({{0, kMiB}}, kNoLimit, kNeverAgain);
  const Buffer copy = source->read({0, kMiB});
  fs::resize_file(status_.path, 0);
  EXPECT_TRUE(is_content(copy, {0, kMiB}));
  EXPECT_TRUE(fails_with(ErrorKind::Io, "changed", [&] { source->read({0, kMiB}); }));
}

TEST_F(LocalStorageTest, ATruncationUnderManyReadersIsAnErrorForEach) {
  const auto source = open(IoMode::Mmap)->fetch({{0, kMiB}}, kNoLimit, kNeverAgain);
  const Buffer bytes = source->read({0, kMiB});
  fs::resize_file(status_.path, 5000);
  const auto read = [&] { EXPECT_EQ(std::ranges::count(bytes.bytes().subspan(5000), 0), kMiB - 5000); };
  std::vector<std::jthread> threads(4);
  for (std::jthread& thread : threads) {
    thread = std::jthread([&] {
      EXPECT_TRUE(fails_with(ErrorKind::Io, "data: the file changed", [&] { io::read_in_place(read, mapped_); }));
    });
  }
  EXPECT_TRUE(fails_with(ErrorKind::Io, "changed", [&] { io::read_in_place([&] { source->read({0, kMiB}); }); }));
}

TEST_F(LocalStorageTest, AMissingPageIsAnErrorEvenIfTheStatusIsAsItWas) {
  const Buffer bytes = open(IoMode::Mmap)->fetch({{0, kMiB}}, kNoLimit, kNeverAgain)->read({0, kMiB});
  const auto time = fs::last_write_time(status_.path);
  fs::resize_file(status_.path, 0);
  EXPECT_EQ(bytes.data()[70'000], 0);
  fs::resize_file(status_.path, kFileSize);
  fs::last_write_time(status_.path, time);
  EXPECT_TRUE(fails_with(ErrorKind::Io, "data: cannot read", [&] { mapped_.check(); }));
}

TEST_F(LocalStorageTest, ATruncationIsCaughtInTheSlackPastTheEnd) {
  constexpr int64_t kSize = 5000;
  status_ = write("data", content_.substr(0, kSize));
  const Buffer bytes = open(IoMode::Mmap)->fetch({{0, kSize}}, kNoLimit, kNeverAgain)->read({0, kSize});
  fs::resize_file(status_.path, 0);
  EXPECT_EQ(bytes.data()[kSize + 8], 0);
  EXPECT_TRUE(fails_with(ErrorKind::Io, "data: the file changed", [&] { mapped_.check(); }));
}

TEST_F(LocalStorageTest, MapsBlocksInAnyOrderAcrossWindows) {
  const ByteRange far{.offset = 100 * kMiB, .size = 3};
  fs::resize_file(status_.path, far.offset);
  std::ofstream(status_.path, std::ios::app) << "end";
  status_ = status_of("data");
  const auto file = open(IoMode::Mmap);
  const auto last = file->fetch({far}, kNoLimit, kNeverAgain);
  const auto first = file->fetch({{7, 100}}, kNoLimit, kNeverAgain);
  for (const auto& source : {first, last}) {
    expect_content(*source, {{7, 100}});
    EXPECT_EQ(as_text(source->read(far).bytes()), "end");
  }
}

TEST_F(LocalStorageTest, DirectReadsJoinOnlyRangesThatTouch) {
  const auto source = open(IoMode::Direct)->fetch({{10, 100}, {4100, 100}, {20'000, 100}}, kNoLimit, kNeverAgain);
  EXPECT_EQ(counters_.bytes.value(), 0);
  run_jobs();
  EXPECT_EQ(counters_.requests.value(), 2);
  EXPECT_EQ(counters_.bytes.value(), 12 * kKiB);
  EXPECT_EQ(reinterpret_cast<uintptr_t>(source->read({4100, 100}).data()) % 4096, 4);
}

TEST_F(LocalStorageTest, DirectReadsWorkWithoutIoUring) {
  // NOLINTBEGIN(concurrency-mt-unsafe): no other thread is running.
  setenv("HEADRACE_IO_URING", "0", 1);
  const auto file = open(IoMode::Direct);
  unsetenv("HEADRACE_IO_URING");
  // NOLINTEND(concurrency-mt-unsafe)
  const auto ranges = spaced_ranges(20, 9000, 50'000);
  expect_content(*file->fetch(ranges, kNoLimit, kNeverAgain), ranges);
  for (const auto& entry : fs::directory_iterator("/proc/self/fd")) {
    EXPECT_NE(fs::read_symlink(entry), "anon_inode:[io_uring]");
  }
}

TEST_F(LocalStorageTest, AutoChoosesByLayoutResidencyAndRepetition) {
  ReadOptions options = options_for(IoMode::Auto);
  io::DescriptorCache descriptors;
  const io::FileHandle file(status_, options, descriptors);
  const io::RangeSet dense(spaced_ranges(100, 40'000, 40'000), kFileSize);
  const io::RangeSet scattered(spaced_ranges(20, 10'000, 200'000), kFileSize);
  EXPECT_EQ(choose_mode(file, dense, io::Residency::Warm, kNoLimit), IoMode::Mmap);
  EXPECT_EQ(choose_mode(file, scattered, io::Residency::Warm, kNoLimit), IoMode::Pread);
  EXPECT_EQ(choose_mode(file, scattered, io::Residency::Cold, 1000), IoMode::Mmap);

  const auto two_cold_passes = [&](int64_t working_set_bytes) {
    options.working_set_bytes = working_set_bytes;
    const auto pass = [&] { return choose_mode(file, scattered, io::Residency::Cold, kNoLimit); };
    return std::vector{pass(), pass()};
  };
  EXPECT_EQ(two_cold_passes(INT64_MAX), (std::vector{IoMode::Direct, IoMode::Direct}));
  EXPECT_EQ(two_cold_passes(kFileSize), (std::vector{IoMode::Direct, IoMode::Pread}));
}

TEST_F(LocalStorageTest, ASmallFilesBlockIsCopiedAtOnce) {
  status_ = write("small", content_.substr(0, 100'000));
  const std::vector<ByteRange> ranges = spaced_ranges(40, 1000, 1100);
  const auto source = open(IoMode::Auto)->fetch(ranges, kNoLimit, kNeverAgain);
  expect_content(*source, ranges);
  expect_content(*source, {{90'000, 5000}});
  EXPECT_EQ(counters_.bytes.value(), 45'000);
  EXPECT_FALSE(io::is_best_copied_whole({ranges, status_.size}, 1000));
  EXPECT_FALSE(io::is_best_copied_whole({spaced_ranges(40, 100, 1100), status_.size}, kNoLimit));
}

TEST_F(LocalStorageTest, ProbingTellsWarmFromColdAndIsNotFooledByItself) {
  const io::Descriptor file(status_, io::Access::Buffered);
  const io::RangeSet block({{0, kFileSize}}, kFileSize);
  const auto probe = [&] { return io::ResidencyProbe().residency_of(file, block); };
  if (probe() == io::Residency::Unknown) GTEST_SKIP() << "this file system cannot be probed";
  // A write may leave pages of either size.
  const io::Residency written = probe();
  EXPECT_TRUE(written == io::Residency::Warm || written == io::Residency::WarmInHugePages);
  evict();
  for (int pass = 0; pass < 4; ++pass) EXPECT_EQ(probe(), io::Residency::Cold);
}

class EveryModeTest : public LocalStorageTest, public testing::WithParamInterface<IoMode> {};

INSTANTIATE_TEST_SUITE_P(Io, EveryModeTest, testing::Values(IoMode::Auto, IoMode::Mmap, IoMode::Pread, IoMode::Direct));

TEST_P(EveryModeTest, GivesTheFilesBytes) {
  const auto file = open(GetParam());
  const std::vector<ByteRange> awkward{{kFileSize - 9, 9}, {0, 1}, {4095, 2}, {100, 0}, {kFileSize, 0}, {0, 9000}};
  const std::vector<ByteRange> whole{{0, kFileSize}};
  expect_content(*file, awkward);
  for (const auto& ranges : {awkward, whole, spaced_ranges(300, 3000, 17'000)}) {
    for (const int64_t memory_limit : {kNoLimit, int64_t{1}}) {
      evict();
      for (int pass = 0; pass < 2; ++pass) {
        const auto source = session_->open(status_)->fetch(ranges, memory_limit, kNeverAgain);
        source->will_read(ranges.front());
        expect_content(*source, ranges);
        expect_content(*source, awkward);
      }
    }
  }
}

TEST_P(EveryModeTest, ServesManyThreadsWhileTheBackgroundRuns) {
  evict();
  const auto ranges = spaced_ranges(200, 20'000, 25'000);
  const auto source = open(GetParam())->fetch(ranges, kNoLimit, kNeverAgain);
  std::vector<std::jthread> readers(4);
  for (auto& reader : readers) reader = std::jthread([&] { expect_content(*source, ranges); });
  run_jobs();
}

TEST_P(EveryModeTest, WritesReachNeitherTheFileNorAnotherReader) {
  const ByteRange range{.offset = 1000, .size = kMiB};
  const Buffer written = open(GetParam())->fetch({range}, kNoLimit, kNeverAgain)->read(range);
  std::fill_n(written.data(), written.size(), 0);
  expect_content(*session_->open(status_)->fetch({range}, kNoLimit, kNeverAgain), {range});
  EXPECT_TRUE(read_whole_file(status_.path) == content_);
}

TEST_P(EveryModeTest, ABufferOutlivesItsSession) {
  const ByteRange range{.offset = 1000, .size = kMiB};
  Buffer buffer = open(GetParam())->fetch({range}, kNoLimit, kNeverAgain)->read(range);
  session_.reset();
  EXPECT_TRUE(is_content(buffer, range));
  buffer = {};
  EXPECT_FALSE(is_mapped());
}

TEST_P(EveryModeTest, RangesOutsideTheFileAreCorrupt) {
  const std::vector<ByteRange> outside{{kFileSize - 1, 2}, {-1, 1}, {0, -1}, {INT64_MAX, INT64_MAX}};
  const auto file = open(GetParam());
  const auto source = file->fetch(outside, kNoLimit, kNeverAgain);
  for (const ByteRange range : outside) {
    EXPECT_TRUE(fails_with(ErrorKind::Corrupt, "outside the file", [&] { file->read(range); }));
    EXPECT_TRUE(fails_with(ErrorKind::Corrupt, "outside the file", [&] { source->read(range); }));
  }
}

TEST_P(EveryModeTest, ATruncatedFileIsAnError) {
  const auto file = open(GetParam());
  fs::resize_file(status_.path, 100);
  EXPECT_TRUE(fails_with(ErrorKind::Io, "changed", [&] { file->fetch({{0, kMiB}}, kNoLimit, kNeverAgain); }));
  EXPECT_TRUE(fails_with(ErrorKind::Io, "changed", [&] { session_->open(status_); }));
}

TEST_P(EveryModeTest, BackgroundJobsMayBeDroppedOrRunAfterTheSession) {
  evict();
  const auto ranges = spaced_ranges(10, 9000, 50'000);
  {
    const auto file = open(GetParam());
    const auto source = file->fetch(ranges, kNoLimit, kNeverAgain);
    jobs_.clear();
    expect_content(*source, ranges);
    file->fetch(ranges, kNoLimit, kNeverAgain);
  }
  session_.reset();
  const int64_t bytes = counters_.bytes.value();
  run_jobs();
  EXPECT_EQ(counters_.bytes.value(), bytes);
}

TEST_P(EveryModeTest, ABlockOverTheLimitIsReadPieceByPiece) {
  const auto source = open(GetParam())->fetch({{0, kFileSize}}, kMiB, kNeverAgain);
  run_jobs();
  expect_content(*source, spaced_ranges(50, 100'000, 100'000));
  EXPECT_LT(pool_.peak_bytes(), kMiB);
  EXPECT_GE(counters_.bytes.value(), 5'000'000);
  EXPECT_LT(counters_.bytes.value(), 5'500'000);
}

TEST_P(EveryModeTest, ThousandsOfFilesNeedFewDescriptors) {
  rlimit original{};
  ASSERT_EQ(getrlimit(RLIMIT_NOFILE, &original), 0);
  const rlimit low{.rlim_cur = 64, .rlim_max = original.rlim_max};
  ASSERT_EQ(setrlimit(RLIMIT_NOFILE, &low), 0);
  EXPECT_NO_THROW({
    const auto ranges = spaced_ranges(2, 10, 9000);
    session_ = storage_->start_reading(options_for(GetParam()));
    std::vector<std::shared_ptr<ByteSource>> sources(2000);
    for (auto& source : sources) source = session_->open(status_)->fetch(ranges, kNoLimit, kNeverAgain);
    for (const auto& source : sources) expect_content(*source, ranges);
  });
  setrlimit(RLIMIT_NOFILE, &original);
}

}  // namespace
}  // namespace headrace
