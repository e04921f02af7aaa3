// Whole pipelines on several threads, above all for ThreadSanitizer. The Python tests cover the loader's promises.
#include "headrace/loader/loader.h"

#include <gtest/gtest.h>

#include <algorithm>

#include "fixtures.h"
#include "headrace/base/error.h"
#include "headrace/format/registry.h"
#include "headrace/io/local_storage.h"
#include "watch_and_close.h"

namespace headrace {
namespace {

const std::vector<std::string>& file_names() {
  static const std::vector<std::string> names = {"large-v1.parquet", "large-v2.parquet", "large.arrow"};
  return names;
}

Dataset open_files() {
  std::vector<std::string> paths;
  for (const std::string& name : file_names()) paths.push_back(fixture_folder() / "tables" / name);
  return Dataset::open(paths, {}, local_storage(), all_formats());
}

void append_rows(const std::vector<RowTexts>& columns, RowTexts& rows) {
  for (size_t row = 0; row < columns[0].size(); ++row) {
    std::string& text = rows.emplace_back();
    for (const RowTexts& column : columns) text += column[row];
  }
}

void append_rows(const Batch& batch, RowTexts& rows) {
  std::vector<RowTexts> columns(batch.arrays->size());
  for (size_t i = 0; i < columns.size(); ++i) columns[i] = spell_rows(batch.schema->fields[i], batch.column(i));
  append_rows(columns, rows);
}

RowTexts rows_in_files() {
  RowTexts rows;
  for (const std::string& name : file_names()) append_rows(expected_columns(name), rows);
  return rows;
}

RowTexts read_batches(Loader& loader, int64_t most = INT64_MAX) {
  RowTexts rows;
  const Loader::Iteration iteration = loader.start();
  for (; most > 0; --most) {
    const std::optional<Batch> batch = loader.next(iteration);
    if (!batch) break;
    append_rows(*batch, rows);
  }
  return rows;
}

LoaderSettings shuffled_on(int threads) {
  return {.batch_size = 1000, .shuffle = Shuffle::Rows, .seed = 7, .shuffle_window = 10'000, .threads = threads};
}

TEST(LoaderThreads, EveryWayOfReadingGivesTheFilesRowsInOrder) {
  const RowTexts expected = rows_in_files();
  for (const IoMode io : {IoMode::Mmap, IoMode::Pread, IoMode::Direct}) {
    Loader loader(open_files(), {.batch_size = 777, .threads = 4, .io = io});
    EXPECT_TRUE(read_batches(loader) == expected) << static_cast<int>(io);
  }
}

TEST(LoaderThreads, AShuffleResumesExactlyOnOtherThreads) {
  Loader uninterrupted(open_files(), shuffled_on(1));
  const RowTexts expected = read_batches(uninterrupted);

  Loader first(open_files(), shuffled_on(4));
  RowTexts rows = read_batches(first, 23);
  Loader second(open_files(), shuffled_on(3));
  second.load_state(std::array{first.save_state()});
  std::ranges::copy(read_batches(second), std::back_inserter(rows));
  EXPECT_TRUE(rows == expected);

  RowTexts stored = rows_in_files();
  EXPECT_FALSE(rows == stored);
  std::ranges::sort(rows);
  std::ranges::sort(stored);
  EXPECT_TRUE(rows == stored);
}

TEST(LoaderThreads, LanesAndStreamsAreAssembledAlikeOnAnyThreads) {
  const auto read_mix = [](int threads, int64_t rank) {
    LoaderSettings settings = shuffled_on(threads);
    settings.lanes = 5;
    settings.world = {rank, 2};
    Loader loader({{.dataset = open_files()}, {.dataset = open_files(), .weight = {.choose = 5000}}}, settings);
    return read_batches(loader);
  };
  const RowTexts first_rank = read_mix(4, 0);
  EXPECT_TRUE(first_rank == read_mix(1, 0));
  EXPECT_EQ(std::ssize(first_rank) + std::ssize(read_mix(3, 1)), open_files().rows() + 5000);
}

TEST(LoaderThreads, AnotherThreadMayWatchAndClose) {
  LoaderSettings endless = shuffled_on(3);
  endless.epochs = std::nullopt;
  for (int round = 0; round < 5; ++round) {
    Loader loader(open_files(), endless);
    expect_closing_to_stop(loader, 50 * round);
  }
}

}  // namespace
}  // namespace headrace
