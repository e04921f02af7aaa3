#include <gtest/gtest.h>

#include "each_vector_target.h"
#include "headrace/column/running_sum.h"
#include "random_bytes.h"

namespace headrace {
namespace {

uint64_t naive_sum(Bytes bytes) {
  RunningSum::State state{};
  const size_t words = bytes.size() / RunningSum::kStripe * RunningSum::kLanes;
  for (size_t word = 0; word < words; ++word) {
    const size_t lane = word % RunningSum::kLanes;
    state[lane] += load<uint64_t>(&bytes[8 * word]);
    state[RunningSum::kLanes + lane] += state[lane];
  }
  const uint64_t of_stripes = hash_bytes({reinterpret_cast<const uint8_t*>(state.data()), sizeof state}, bytes.size());
  return hash_bytes(bytes.subspan(8 * words), of_stripes);
}

TEST(RunningSum, EqualsTheNaiveSumHoweverTheBytesAreCut) {
  on_each_vector_target([] {
    Random random{1};
    for (int round = 0; round < 50; ++round) {
      const std::vector<uint8_t> bytes = random_bytes(random, random_below(random, 10'000));
      RunningSum sum;
      for (Bytes rest = bytes; !rest.empty();) {
        const size_t size = std::min(rest.size(), random.below(round % 2 == 0 ? 50 : 3000));
        sum.update(rest.first(size));
        rest = rest.subspan(size);
      }
      ASSERT_EQ(sum.value(), naive_sum(bytes));
    }
  });
}

}  // namespace
}  // namespace headrace
