#include <gtest/gtest.h>

#include <array>
#include <thread>

#include "each_vector_target.h"
#include "fixtures.h"
#include "headrace/base/random.h"

namespace headrace {
namespace {

testing::AssertionResult matches(const RowTexts& actual, const RowTexts& expected, int64_t first_row) {
  for (int64_t i = 0; i < std::ssize(actual); ++i) {
    if (actual[i] != expected.at(first_row + i)) {
      return testing::AssertionFailure() << "row " << first_row + i << " is " << actual[i].substr(0, 200) << ", not "
                                         << expected[first_row + i].substr(0, 200);
    }
  }
  return testing::AssertionSuccess();
}

// Goes through one column of a block in steps of random size, reading some and skipping others.
void check_random_walk(OpenTable& table, const Block& block, size_t column, int64_t first_row, int64_t rows,
                       const RowTexts& expected, Random& random) {
  const std::unique_ptr<Cursor> cursor = table.open(block, column);
  for (int64_t row = 0; row < rows;) {
    const std::array<int64_t, 3> longest = {3, 70, rows / 3 + 1};
    const auto step = std::min(rows - row, static_cast<int64_t>(1 + random.below(longest[random.below(3)])));
    if (random.below(2) == 0) {
      cursor->skip(step);
    } else {
      const RowTexts actual = spell_rows(table.field(column), table.read(*cursor, column, step));
      ASSERT_EQ(std::ssize(actual), step);
      ASSERT_TRUE(matches(actual, expected, first_row + row)) << describe_type(table.field(column));
    }
    row += step;
  }
}

class FormatReading : public testing::TestWithParam<std::string> {
 protected:
  const RowTexts& expected(size_t selected) const { return expected_.at(table_.columns()[selected]); }

  OpenTable table_{GetParam(), read_table_fixture(GetParam())};
  std::vector<RowTexts> expected_ = expected_columns(GetParam());
};

TEST_P(FormatReading, WholeColumnsEqualPyarrows) {
  ASSERT_EQ(table_.shard().schema().fields.size(), expected_.size());
  for (size_t column = 0; column < table_.columns().size(); ++column) {
    const RowTexts actual = spell_rows(table_.field(column), table_.read_column(column));
    ASSERT_EQ(actual.size(), expected(column).size());
    EXPECT_EQ(table_.shard().count_rows(), std::ssize(actual));
    EXPECT_TRUE(matches(actual, expected(column), 0)) << describe_type(table_.field(column));
  }
}

TEST_P(FormatReading, SkipsAndReadsAtRandomSplitsOnEachVectorTarget) {
  Random random{1};
  on_each_vector_target([&] {
    int64_t first_row = 0;
    for (size_t index = 0; const std::optional<int64_t> rows = table_.shard().block_rows(index); ++index) {
      const std::shared_ptr<const Block> block = table_.shard().block(index);
      for (size_t column = 0; column < table_.columns().size(); ++column) {
        check_random_walk(table_, *block, column, first_row, *rows, expected(column), random);
      }
      first_row += *rows;
    }
  });
}

// As a shuffle does. Later cursors jump to the pages that earlier ones have found.
TEST_P(FormatReading, NewCursorsEnterABlockAnywhere) {
  const int64_t rows = table_.shard().block_rows(0).value_or(0);
  if (rows == 0) return;
  const std::shared_ptr<const Block> block = table_.shard().block(0);
  Random random{2};
  for (size_t column = 0; column < table_.columns().size(); ++column) {
    for (int entry = 0; entry < 8; ++entry) {
      const auto row = static_cast<int64_t>(random.below(rows));
      const std::unique_ptr<Cursor> cursor = table_.open(*block, column);
      cursor->skip(row);
      const Array array = table_.read(*cursor, column, std::min<int64_t>(rows - row, 20));
      ASSERT_TRUE(matches(spell_rows(table_.field(column), array), expected(column), row));
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Fixtures, FormatReading, testing::ValuesIn(table_fixtures()), name_by_fixture);

TEST(FormatThreads, CursorsShareOneBlock) {
  const std::string name = "large-v1.parquet";
  OpenTable table(name, read_table_fixture(name));
  const std::vector<RowTexts> expected = expected_columns(name);
  const int64_t rows = table.shard().block_rows(0).value_or(0);
  ASSERT_GT(rows, 0);
  const std::shared_ptr<const Block> block = table.shard().block(0);
  std::vector<std::jthread> threads(4);
  for (uint64_t seed = 0; seed < threads.size(); ++seed) {
    threads[seed] = std::jthread([&, seed] {
      Random random{seed};
      for (size_t column = 0; column < expected.size(); ++column) {
        check_random_walk(table, *block, column, 0, rows, expected[column], random);
      }
    });
  }
}

}  // namespace
}  // namespace headrace
