#include <gtest/gtest.h>

#include <algorithm>
#include <vector>

#include "each_vector_target.h"
#include "headrace/column/spread.h"
#include "random_bytes.h"

namespace headrace {
namespace {

void check_spreading(Random& random, int64_t width, int64_t rows, bool as_starts) {
  const int64_t valid_eighths = random_below(random, 9);
  std::vector<uint8_t> is_valid(rows);
  std::ranges::generate(is_valid, [&] { return random_below(random, 8) < valid_eighths; });
  std::vector<uint8_t> entries = random_bytes(random, rows * width);
  std::vector<uint8_t> expected(entries.size());
  int64_t values = 0;
  for (int64_t row = 0; row < rows; ++row) {
    if (as_starts || is_valid[row] != 0) std::copy_n(&entries[values * width], width, &expected[row * width]);
    values += is_valid[row];
  }
  (as_starts ? spread_starts : spread_values)(entries.data(), width, values, is_valid);
  ASSERT_EQ(entries, expected) << rows << " rows of " << width << " bytes";
}

TEST(Spread, FollowsANaiveModel) {
  on_each_vector_target([] {
    Random random{1};
    for (int64_t rows = 0; rows < 150; ++rows) {
      for (const int64_t width : {1, 2, 3, 4, 8, 16}) check_spreading(random, width, rows, false);
      for (const int64_t width : {4, 8}) check_spreading(random, width, rows, true);
    }
  });
}

}  // namespace
}  // namespace headrace
