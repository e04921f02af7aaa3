#include <gtest/gtest.h>

#include <array>

#include "each_vector_target.h"
#include "headrace/codec/snappy.h"
#include "headrace/codec/snappy_compress.h"
#include "random_bytes.h"

namespace headrace::snappy {
namespace {

/// A stream of random elements, including the kinds that real compressors never write, and what it stands for.
class RandomStream {
 public:
  RandomStream(Random& random, int64_t elements, int64_t longest) {
    add_literal(random, 1 + random_below(random, longest));
    for (int64_t i = 1; i < elements; ++i) {
      const int64_t size = 1 + random_below(random, longest);
      if (random_below(random, 3) == 0) {
        add_literal(random, size);
      } else {
        const int64_t reach = std::array<int64_t, 3>{8, 100, 70'000}[random_below(random, 3)];
        add_copy(random, std::min<int64_t>(size, 64), 1 + random_below(random, std::min(reach, std::ssize(contents))));
      }
    }
    uint64_t size = contents.size();
    for (; size >= 0x80; size >>= 7) stored.push_back(static_cast<uint8_t>(size | 0x80));
    stored.push_back(static_cast<uint8_t>(size));
    stored.insert(stored.end(), elements_.begin(), elements_.end());
    stored.shrink_to_fit();
  }

  std::vector<uint8_t> stored;
  std::vector<uint8_t> contents;

 private:
  void add_integer(int64_t value, int64_t bytes) {
    for (int64_t i = 0; i < bytes; ++i) elements_.push_back(static_cast<uint8_t>(value >> (8 * i)));
  }

  void add_literal(Random& random, int64_t size) {
    const int64_t size_bytes = size <= 60 ? 0 : (size <= 256 ? 1 : 2) + random_below(random, 3);
    add_integer((size_bytes == 0 ? size - 1 : 59 + size_bytes) << 2, 1);
    add_integer(size - 1, size_bytes);
    for (const uint8_t byte : random_bytes(random, size)) {
      elements_.push_back(byte);
      contents.push_back(byte);
    }
  }

  void add_copy(Random& random, int64_t size, int64_t distance) {
    if (size >= 4 && size <= 11 && distance < 2048) {
      add_integer(1 | (size - 4) << 2 | distance >> 8 << 5, 1);
      add_integer(distance, 1);
    } else {
      const bool is_far = distance > 0xffff || random_below(random, 20) == 0;
      add_integer((is_far ? 3 : 2) | (size - 1) << 2, 1);
      add_integer(distance, is_far ? 4 : 2);
    }
    for (int64_t i = 0; i < size; ++i) contents.push_back(contents[contents.size() - distance]);
  }

  std::vector<uint8_t> elements_;
};

TEST(Snappy, DecodesEveryKindOfElement) {
  Random random{1};
  for (const int64_t elements : {1, 2, 50, 700, 3000}) {
    for (const int64_t longest : {1, 12, 32, 70, 300}) {
      const RandomStream stream(random, elements, longest);
      on_each_vector_target([&] {
        std::vector<uint8_t> output(stream.contents.size());
        ASSERT_TRUE(decompress(stream.stored, output));
        ASSERT_TRUE(output == stream.contents) << elements << " of up to " << longest;
      });
    }
  }
}

TEST(Snappy, CompressesAlikeOnEveryTarget) {
  Random random{3};
  BufferPool pool;
  for (const int64_t elements : {1, 2, 9, 50, 3000}) {
    for (const int64_t longest : {1, 12, 70, 300}) {
      std::vector<uint8_t> contents = RandomStream(random, elements, longest).contents;
      contents.shrink_to_fit();
      const Buffer stored = compress(contents, pool);
      std::vector<uint8_t> output(contents.size());
      ASSERT_TRUE(decompress(stored.bytes(), output));
      ASSERT_TRUE(output == contents) << elements << " of up to " << longest;
      on_each_vector_target([&] { ASSERT_EQ(as_text(compress(contents, pool).bytes()), as_text(stored.bytes())); });
    }
  }
}

// The buffers have no slack, so the sanitizers see any stray access.
TEST(Snappy, StaysInBoundsOnDamagedInput) {
  Random random{2};
  const RandomStream stream(random, 1500, 34);
  on_each_vector_target([&] {
    int refused = 0;
    for (int attempt = 0; attempt < 300; ++attempt) {
      std::vector<uint8_t> damaged = stream.stored;
      for (int i = 0; i < 3; ++i) damaged[random.below(damaged.size())] = static_cast<uint8_t>(random.next());
      std::vector<uint8_t> output(stream.contents.size());
      refused += static_cast<int>(!decompress(damaged, output));
    }
    EXPECT_GT(refused, 50);
  });
}

TEST(Snappy, RefusesACopyFromNowhere) {
  std::array<uint8_t, 5> output{};
  EXPECT_TRUE(decompress(std::to_array<uint8_t>({5, 0, 'a', 1, 1}), output));
  EXPECT_FALSE(decompress(std::to_array<uint8_t>({5, 0, 'a', 1, 0}), output));
  EXPECT_FALSE(decompress(std::to_array<uint8_t>({5, 0, 'a', 1, 2}), output));
}

TEST(Snappy, FindsContentsOnlyInASingleLiteral) {
  EXPECT_EQ(find_verbatim(std::to_array<uint8_t>({2, 4, 'a', 'b'}), 2), 2);
  EXPECT_EQ(find_verbatim(std::to_array<uint8_t>({2, 0, 'a', 0, 'b'}), 2), std::nullopt);
  EXPECT_EQ(find_verbatim(std::to_array<uint8_t>({2, 4, 'a'}), 2), std::nullopt);
  EXPECT_EQ(find_verbatim(std::to_array<uint8_t>({3, 4, 'a', 'b'}), 3), std::nullopt);
}

}  // namespace
}  // namespace headrace::snappy
