#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <numeric>

#include "each_vector_target.h"
#include "headrace/base/buffer_pool.h"
#include "headrace/column/bitmap.h"
#include "headrace/format/parquet/counting_indices.h"
#include "headrace/format/parquet/kernels.h"
#include "random_bytes.h"

namespace headrace::parquet {
namespace {

// On both sides of every vector width.
constexpr std::array<int64_t, 13> kCounts = {0, 1, 3, 7, 8, 9, 16, 31, 33, 64, 65, 127, 300};

/// Calls `check(random, count)` for each count on each vector target.
template <class Check>
void for_each_count(const Check& check) {
  on_each_vector_target([&] {
    Random random{1};
    for (const int64_t count : kCounts) {
      SCOPED_TRACE(count);
      check(random, count);
    }
  });
}

uint64_t naive_unpack(Bytes packed, int width, int64_t index) {
  uint64_t value = 0;
  for (int bit = 0; bit < width; ++bit)
    value |= static_cast<uint64_t>(get_bit(packed.data(), index * width + bit)) << bit;
  return value;
}

TEST(ParquetKernels, UnpackBitsAtEveryWidth) {
  for_each_count([](Random& random, int64_t count) {
    for (int width = 0; width <= 32; ++width) {
      for (const int64_t spare_bytes : {0, 100}) {
        const int64_t first = random_below(random, 20);
        const std::vector<uint8_t> packed = random_bytes(random, ceil_div((first + count) * width, 8) + spare_bytes);
        std::vector<uint32_t> values(count + kKernelSlack);
        unpack_bits(packed, width, first, count, values.data());
        for (int64_t i = 0; i < count; ++i) ASSERT_EQ(values[i], naive_unpack(packed, width, first + i)) << width;
      }
    }
  });
}

TEST(ParquetKernels, TranslateBytesThroughEverySizeOfDictionary) {
  for_each_count([](Random& random, int64_t count) {
    for (const int64_t entries : {1, 16, 17, 128, 129, 255, 256, 300}) {
      const std::vector<uint8_t> dictionary = random_bytes(random, entries);
      std::vector<uint8_t> indices = random_bytes(random, count + BufferPool::kSlack);
      for (uint8_t& index : std::span(indices).first(count)) index = static_cast<uint8_t>(index % entries);
      std::vector<uint8_t> bytes = indices;
      ASSERT_TRUE(translate_bytes(dictionary, std::span(bytes).first(count)));
      for (int64_t i = 0; i < count; ++i) ASSERT_EQ(bytes[i], dictionary[indices[i]]) << entries;
      if (count == 0 || entries > UINT8_MAX) continue;
      indices[count - 1] = static_cast<uint8_t>(entries);
      EXPECT_FALSE(translate_bytes(dictionary, std::span(indices).first(count)));
    }
  });
}

TEST(ParquetKernels, CountingIndicesAreToldFromAnyOthers) {
  for (int width = 5; width <= 18; ++width) {
    const uint32_t first = (1U << width) - 16;
    std::vector<uint8_t> packed(size_t{2} * width);
    for (int bit = 0; bit < 16 * width; ++bit)
      packed[bit / 8] |= ((first + bit / width) >> (bit % width) & 1) << (bit % 8);
    EXPECT_TRUE(counts_up_from(first, packed, width));
    EXPECT_FALSE(counts_up_from(first - 8, packed, width));
    EXPECT_FALSE(counts_up_from(first + 8, packed, width));
    packed.back() ^= 0x80;
    EXPECT_FALSE(counts_up_from(first, packed, width));
  }
}

TEST(ParquetKernels, UnpackOneUpTo64Bits) {
  Random random{1};
  for (int width = 0; width <= 64; ++width) {
    const std::vector<uint8_t> packed = random_bytes(random, int64_t{3} * width);
    for (int64_t i = 0; i < 24; ++i) ASSERT_EQ(unpack_one(packed, width, i), naive_unpack(packed, width, i)) << width;
  }
}

void check_look_up(Random& random, const std::vector<uint32_t>& indices, int64_t width) {
  const int64_t entries = indices.empty() ? 1 : std::ranges::max(indices) + 1;
  const std::vector<uint8_t> dictionary = random_bytes(random, entries * width);
  std::vector<uint8_t> expected;
  for (const uint32_t index : indices) std::copy_n(&dictionary[index * width], width, std::back_inserter(expected));

  std::vector<uint8_t> values(expected.size() + BufferPool::kSlack);
  EXPECT_EQ(look_up(Bytes(dictionary).subspan(width), width, indices, values.data()), indices.empty());
  ASSERT_TRUE(look_up(dictionary, width, indices, values.data()));
  values.resize(expected.size());
  EXPECT_EQ(values, expected);
}

TEST(ParquetKernels, LookUpCopiesEntriesAndRefusesIndicesOutside) {
  for_each_count([](Random& random, int64_t count) {
    for (const int64_t width : {1, 2, 4, 5, 8, 16}) {
      std::vector<uint32_t> indices = random_indices(random, count, 50);
      check_look_up(random, indices, width);
      std::iota(indices.begin(), indices.end(), 5);
      check_look_up(random, indices, width);
      // The ends still look as if the indices counted up.
      if (count > 2) indices[1 + random.below(count - 2)] = 0;
      check_look_up(random, indices, width);
    }
  });
}

TEST(ParquetKernels, LargestOf) {
  for_each_count([](Random& random, int64_t count) {
    const std::vector<uint32_t> values = random_indices(random, count, UINT32_MAX);
    EXPECT_EQ(largest_of(values), count == 0 ? 0 : std::ranges::max(values));
  });
}

TEST(ParquetKernels, NarrowKeepsTheLowBytes) {
  for_each_count([](Random& random, int64_t count) {
    const std::vector<uint8_t> wide = random_bytes(random, 4 * count);
    for (const int64_t width : {1, 2}) {
      std::vector<uint8_t> narrowed(count * width);
      narrow(wide.data(), count, width, narrowed.data());
      for (int64_t i = 0; i < count * width; ++i) ASSERT_EQ(narrowed[i], wide[i / width * 4 + i % width]);
    }
  });
}

TEST(ParquetKernels, InterleaveStreams) {
  for_each_count([](Random& random, int64_t count) {
    for (const int64_t width : {1, 2, 4, 5, 8}) {
      const int64_t stride = count + random_below(random, 3);
      const std::vector<uint8_t> streams = random_bytes(random, stride * width);
      std::vector<uint8_t> values(count * width);
      interleave_streams(streams.data(), stride, width, count, values.data());
      for (int64_t i = 0; i < count * width; ++i) ASSERT_EQ(values[i], streams[i % width * stride + i / width]);
    }
  });
}

TEST(ParquetKernels, FindLevelsAtMost) {
  for_each_count([](Random& random, int64_t count) {
    const std::vector<uint8_t> levels = random_bytes(random, count, 4);
    for (uint8_t limit = 0; limit < 4; ++limit) {
      std::vector<uint32_t> expected;
      for (uint32_t i = 0; i < count; ++i) {
        if (levels[i] <= limit) expected.push_back(i);
      }
      std::vector<uint32_t> positions(count);
      positions.resize(find_levels_at_most(levels, limit, positions.data()));
      EXPECT_EQ(positions, expected);
    }
  });
}

}  // namespace
}  // namespace headrace::parquet
