// Scanning and counting, above all for the sanitizers. The Python tests cover the formats and the stores.
#include <gtest/gtest.h>

#include <algorithm>
#include <fstream>

#include "fixtures.h"
#include "headrace/base/random.h"
#include "headrace/codec/compress.h"
#include "headrace/dataset/parallel_scan.h"
#include "headrace/dataset/row_reader.h"
#include "headrace/format/registry.h"
#include "headrace/io/local_storage.h"

namespace headrace {
namespace {

using Lines = std::vector<std::string>;

void append_lines(const Batch& batch, Lines& lines) {
  const Array column = batch.column(0);
  for (int64_t row = 0; row < batch.rows; ++row) lines.emplace_back(as_text(column.bytes_at(row)));
}

template <class Add>
void scan_in_thirds(const Dataset& dataset, const ScanOptions& options, const Add& add) {
  constexpr int64_t kThird = Stretch::kWhole / 3;
  ParallelScan scan(dataset, {{0, 0, kThird}, {0, kThird, 2 * kThird}, {0, 2 * kThird, Stretch::kWhole}}, options, 3);
  while (const std::optional<Batch> batch = scan.next()) add(*batch);
}

Lines scan_lines(const Dataset& dataset, const ScanOptions& options = {}) {
  Lines lines;
  scan_in_thirds(dataset, options, [&](const Batch& batch) { append_lines(batch, lines); });
  std::ranges::sort(lines);
  return lines;
}

class ScanText : public testing::TestWithParam<Codec> {
 protected:
  void TearDown() override { std::filesystem::remove(path_); }

  static std::string pack(const std::string& text) {
    if (GetParam() == Codec::None) return text;
    BufferPool pool;
    return std::string(as_text(compress(GetParam(), 1, as_bytes(text), pool).bytes()));
  }

  Dataset open(const std::string& stored, int64_t skip_bad = 0) const {
    std::ofstream(path_, std::ios::binary) << stored;
    return Dataset::open({path_}, {.skip_bad = skip_bad}, local_storage(), all_formats());
  }

  std::string path_ = concat(testing::TempDir(), "scan-", getpid(), ".txt");
};

TEST_P(ScanText, GivesEachLineOnce) {
  Random random({1});
  Lines lines;
  std::string text;
  for (int number = 1000; number < 2000; ++number) {
    lines.push_back(concat(number, std::string(number == 1500 ? 5 * kMiB / 2 : random.below(3000), 'x')));
    text += lines.back() + "\n";
  }
  text.pop_back();
  const Dataset dataset = open(pack(text));
  EXPECT_TRUE(scan_lines(dataset, {.shuffle_key = 4}) == lines);

  const Dataset counted = dataset.with_counts(as_bytes(dataset.counted().counts()));
  EXPECT_EQ(counted.has_blocks(), GetParam() == Codec::None);
  EXPECT_TRUE(scan_lines(counted.slice(400, 990)) == Lines(lines.begin() + 400, lines.begin() + 990));
  Lines taken;
  append_lines(RowReader(counted).take(std::vector<int64_t>{999, 0, 501}), taken);
  EXPECT_TRUE(taken == (Lines{lines[999], lines[0], lines[501]}));
}

TEST_P(ScanText, PortionOutlivesItsScannerAndNamesItsRows) {
  const Dataset dataset = open(pack("a\n\xff\n\xff\nb\n"), 2);
  ScopedSession session(dataset.storage());
  const std::unique_ptr<Portion> portion = scan(dataset, {}, {}, session.session(), session.pool())->next();
  SkippedRows skipped(2);
  EXPECT_EQ(portion->decode(skipped).rows, 2);
  EXPECT_EQ(skipped.count(), 2);
  EXPECT_EQ(as_text(portion->records()[1]), "b\n");
  portion->release();
  EXPECT_EQ(portion->place_of(1), path_ + ": line 4");
}

TEST_P(ScanText, DamageIsAnErrorOrHarmless) {
  Random random({2});
  std::string text;
  for (int line = 0; line < 300; ++line) text += concat(random.below(1000), "\n");
  const std::string stored = pack(text);
  for (int trial = 0; trial < 100; ++trial) {
    std::string damaged = stored.substr(0, trial % 4 == 0 ? 4 + random.below(stored.size() - 4) : stored.size());
    damaged[random.below(damaged.size())] = static_cast<char>(random.next());
    try {
      const Dataset dataset = open(damaged);
      EXPECT_EQ(std::ssize(scan_lines(dataset)), dataset.counted().rows());
    } catch (const Error& error) {
      EXPECT_TRUE(error.message().starts_with(path_)) << error.message();
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Wrappings, ScanText, testing::Values(Codec::None, Codec::Gzip, Codec::Zstd));

TEST(ScanBlocks, StretchesHoldTheRowsInOrder) {
  for (const std::string name : {"large-v1.parquet", "large-v2.parquet", "large.arrow"}) {
    const Dataset dataset = Dataset::open({fixture_folder() / "tables" / name}, {}, local_storage(), all_formats());
    std::vector<RowTexts> columns(dataset.schema()->fields.size());
    scan_in_thirds(dataset, {}, [&](const Batch& batch) {
      for (size_t column = 0; column < columns.size(); ++column) {
        std::ranges::move(spell_rows(batch.schema->fields[column], batch.column(column)),
                          std::back_inserter(columns[column]));
      }
    });
    EXPECT_TRUE(columns == expected_columns(name)) << name;
  }
}

}  // namespace
}  // namespace headrace
