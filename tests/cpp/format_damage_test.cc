// Damage may go unnoticed where it only changes values. What matters is that reading either throws headrace::Error
// or gives well-formed arrays, which the sanitizers and the digest's walk over every value check between them.
#include <gtest/gtest.h>

#include <array>
#include <cstdlib>

#include "fixtures.h"
#include "headrace/base/error.h"
#include "headrace/base/random.h"
#include "headrace/column/digest.h"
#include "headrace/column/validate_text.h"

namespace headrace {
namespace {

constexpr int64_t kLongestStep = 1000;
// Damage can turn a run of nulls into billions, honestly encoded.
constexpr int64_t kMostRows = 50'000;

/// Raise it through HEADRACE_MUTATIONS for a longer search.
uint64_t mutations_per_file() {
  const char* given = std::getenv("HEADRACE_MUTATIONS");  // NOLINT(concurrency-mt-unsafe): nothing sets it.
  return given == nullptr ? 25 : std::stoull(given);
}

void read_column_of_block(OpenTable& table, const Block& block, size_t column, int64_t rows, Random& random) {
  const std::unique_ptr<Cursor> cursor = table.open(block, column);
  while (rows > 0) {
    const auto step = std::min(rows, static_cast<int64_t>(1 + random.below(kLongestStep)));
    rows -= step;
    if (random.below(4) == 0) {
      cursor->skip(step);
      continue;
    }
    const Array array = table.read(*cursor, column, step);
    ASSERT_EQ(array.length, step);
    ColumnDigest().update(table.field(column), array, 0, step);
    EXPECT_LT(find_invalid_text(table.field(column), array).value_or(0), step);
  }
}

/// Returns the rows read, or nothing if the file was refused.
std::optional<int64_t> try_reading(const std::string& name, std::string contents, Random& random,
                                   const std::optional<std::string>& mds_index = {}) {
  try {
    OpenTable table(name, std::move(contents), mds_index);
    int64_t total = 0;
    for (size_t index = 0; const std::optional<int64_t> rows = table.shard().block_rows(index); ++index) {
      const std::shared_ptr<const Block> block = table.shard().block(index);
      table.shard().measure(index);
      for (size_t column = 0; column < table.columns().size() && *rows > 0; ++column) {
        read_column_of_block(table, *block, column, std::min(*rows, kMostRows), random);
      }
      total += *rows;
    }
    table.shard().describe();
    return total;
  } catch (const Error& error) {
    EXPECT_NE(error.kind(), ErrorKind::Internal) << error.message();
    return std::nullopt;
  }
}

void mutate(std::string& contents, Random& random) {
  // Metadata gathers at both ends, and is where damage does the most.
  const uint64_t near_an_end = random.below(std::min<uint64_t>(contents.size(), 1500));
  const std::array<uint64_t, 3> places = {random.below(contents.size()), near_an_end,
                                          contents.size() - 1 - near_an_end};
  const uint64_t place = places[random.below(places.size())];
  const auto old = static_cast<uint8_t>(contents[place]);
  const std::array<uint64_t, 6> bytes = {old ^ (1U << random.below(8)), old + 1U, old - 1U, 0, 0xff, random.next()};
  const uint64_t run = std::min<uint64_t>(random.below(8) == 0 ? 8 : 1, contents.size() - place);
  contents.replace(place, run, run, static_cast<char>(bytes[random.below(bytes.size())]));
}

class FormatDamage : public testing::TestWithParam<std::string> {
 protected:
  std::string intact_ = read_table_fixture(GetParam());
  Random random_{hash_bytes(as_bytes(GetParam()))};
};

TEST_P(FormatDamage, ChangedBytesAreRefusedOrReadSafely) {
  ASSERT_TRUE(try_reading(GetParam(), intact_, random_));
  // Large files get fewer rounds, so that no file takes much longer than another.
  const uint64_t rounds = 1 + mutations_per_file() / (1 + intact_.size() / (100 * kKiB));
  for (uint64_t round = 0; round < rounds; ++round) {
    std::string damaged = intact_;
    for (uint64_t changes = 1 + random_.below(2); changes > 0; --changes) mutate(damaged, random_);
    EXPECT_NO_THROW(try_reading(GetParam(), std::move(damaged), random_)) << "round " << round;
  }
}

TEST_P(FormatDamage, TruncationIsRefused) {
  // A stream need not say where it ends, so one that is cut between messages is a shorter stream.
  const bool is_stream =
      !GetParam().ends_with(".mds") && !intact_.starts_with("PAR1") && !intact_.starts_with("ARROW1");
  for (size_t round = 0; round < 8; ++round) {
    const size_t size = round < 3 ? round * 3 : random_.below(intact_.size());
    if (is_stream && size > 0 && size % 4 == 0) continue;
    EXPECT_FALSE(try_reading(GetParam(), intact_.substr(0, size), random_)) << "cut to " << size << " bytes";
  }
}

INSTANTIATE_TEST_SUITE_P(Fixtures, FormatDamage, testing::ValuesIn(table_fixtures()), name_by_fixture);

// Most damage to MDS is caught by the first sizes that it meets, so this takes many rounds of a small shard.
TEST(MdsDamage, AChangedShardOrIndexIsRefusedOrReadSafely) {
  const std::string name = "small.mds";
  const std::string shard = read_table_fixture(name);
  const std::string index = read_table_fixture(name + ".json");
  Random random{1};
  for (uint64_t round = 0; round < 40 * mutations_per_file(); ++round) {
    std::array<std::string, 2> damaged = {shard, index};
    mutate(damaged[round % 2], random);
    EXPECT_NO_THROW(try_reading(name, damaged[0], random, damaged[1])) << "round " << round;
  }
}

}  // namespace
}  // namespace headrace
