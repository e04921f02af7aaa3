#include <gtest/gtest.h>

#include <algorithm>

#include "headrace/column/bitmap.h"
#include "random_bytes.h"

namespace headrace {
namespace {

using Flags = std::vector<uint8_t>;

Flags naive_flags(const uint8_t* bits, int64_t start, int64_t count) {
  Flags flags(count);
  for (int64_t i = 0; i < count; ++i) flags[i] = (bits[(start + i) / 8] >> ((start + i) % 8)) & 1;
  return flags;
}

TEST(Bitmap, CountsAndUnpacksAtEveryOffset) {
  Random random{1};
  for (int64_t start = 0; start < 17; ++start) {
    for (int64_t count = 0; count < 200; ++count) {
      const std::vector<uint8_t> bits = random_bytes(random, ceil_div(start + count, 8));
      const Flags expected = naive_flags(bits.data(), start, count);
      Flags flags(count);
      bits_to_flags(bits.data(), start, count, flags.data());
      ASSERT_EQ(flags, expected);
      ASSERT_EQ(count_set_bits(bits.data(), start, count), std::ranges::count(expected, 1));
    }
  }
}

TEST(Bitmap, FindsSetAndClearBits) {
  Random random{3};
  for (int64_t count = 0; count < 300; ++count) {
    const int64_t start = random_below(random, 17);
    const bool value = random.below(2) == 1;
    const std::vector<uint8_t> bits = random_bytes(random, ceil_div(start + count, 8));
    std::vector<uint32_t> expected;
    for (uint32_t i = 0; i < count; ++i) {
      if (get_bit(bits.data(), start + i) == value) expected.push_back(i);
    }
    std::vector<uint32_t> found(count + kFoundBitsSlack);
    found.resize(find_bits(bits.data(), start, count, value, found.data()));
    ASSERT_EQ(found, expected);
  }
}

TEST(Bitmap, RunsEndAtTheFirstChangeOrTheLimit) {
  for (const uint8_t fill : {0x00, 0xff}) {
    for (int64_t start = 0; start < 9; ++start) {
      for (int64_t change = start + 1; change < 200; ++change) {
        std::vector<uint8_t> bits(25, fill);
        bits[change / 8] ^= 1U << (change % 8);
        ASSERT_EQ(bit_run_length(bits.data(), start, 200 - start), change - start);
        ASSERT_EQ(bit_run_length(bits.data(), start, 60), std::min<int64_t>(change - start, 60));
      }
    }
  }
}

// Makes one random change to the builder and to its model.
void change_both(Random& random, BitmapBuilder& builder, Flags& model) {
  const int64_t start = random_below(random, 20);
  const int64_t count = random_below(random, 150);
  const std::vector<uint8_t> bits = random_bytes(random, ceil_div(start + count, 8));
  Flags added = naive_flags(bits.data(), start, count);
  switch (random.below(5)) {
    case 0: builder.append(bits.data(), start, count); break;
    case 1: builder.append_flags(added.data(), count); break;
    case 2:
      added.assign(count, start % 2);
      builder.append_run(start % 2 == 1, count);
      break;
    case 3: {
      const std::vector<uint32_t> indices = random_indices(random, count, count);
      std::ranges::transform(indices, added.begin(), [source = added](uint32_t index) { return source[index]; });
      builder.gather(bits.data(), start, indices);
      break;
    }
    default:
      added.clear();
      model.resize(std::max<int64_t>(std::ssize(model) - count, 0));
      builder.truncate(std::ssize(model));
  }
  model.insert(model.end(), added.begin(), added.end());
}

TEST(BitmapBuilder, FollowsANaiveModel) {
  BufferPool pool;
  BitmapBuilder builder(pool);
  Random random{2};
  for (int round = 0; round < 100; ++round) {
    Flags model;
    for (int step = 0; step < 20; ++step) change_both(random, builder, model);
    ASSERT_EQ(builder.length(), std::ssize(model));
    ASSERT_EQ(naive_flags(builder.finish().data(), 0, std::ssize(model)), model);
  }
}

}  // namespace
}  // namespace headrace
