#include <gtest/gtest.h>

#include <numeric>
#include <random>
#include <thread>

#include "array_text.h"
#include "each_vector_target.h"
#include "headrace/base/protobuf.h"
#include "headrace/codec/compress.h"
#include "headrace/codec/crc32c.h"
#include "headrace/format/arrayrecord/block.h"
#include "headrace/format/arrayrecord/format.h"
#include "headrace/format/arrayrecord/writer.h"
#include "headrace/format/example/example.h"
#include "headrace/format/example/varints.h"
#include "headrace/format/tfrecord/encoder.h"
#include "headrace/format/tfrecord/format.h"
#include "headrace/format/tokens/format.h"
#include "headrace/format/tokens/megatron_writer.h"

namespace headrace {
namespace {

/// Each read is a copy of exactly its size, so AddressSanitizer sees any step outside it.
// NOLINTNEXTLINE(misc-multiple-inheritance)
class MemoryFile final : public ByteSource, public ByteSink {
 public:
  int64_t size() const override { return std::ssize(contents); }

  Buffer read(ByteRange range) override {
    if (!range.fits(size())) corrupt("a range lies outside the file");
    const auto copy = std::make_shared<std::vector<uint8_t>>(&contents[range.offset], &contents[range.end()]);
    return {{copy, copy->data()}, range.size};
  }

  void write_pieces(std::span<const Bytes> pieces) override {
    for (const Bytes piece : pieces) contents += as_text(piece);
  }

  std::string contents;
};

template <class Action>
std::string error_of(const Action& action) {
  try {
    action();
  } catch (const Error& error) {
    return error.message();
  }
  return "";
}

class Records : public testing::Test {
 public:
  /// The columns "ids", a list of integers, and "text".
  Batch make_batch(int64_t rows, size_t columns = 2) {
    Schema all{.fields = {Field("ids", "+l", {Field("item", "l")}), Field("text", "u")}};
    ArrayBuilder ids(all.fields[0], pool);
    ArrayBuilder text(all.fields[1], pool);
    for (int64_t row = 0; row < rows; ++row) {
      ids.extend_lists(std::array{0U});
      for (int64_t i = 0; i < row % 30; ++i) store<int64_t>(ids.child(0).extend_fixed(1), (row * i * 977) % 70000);
      std::fill_n(text.extend_binary(1, row % 400), row % 400, 'a' + row % 26);
    }
    auto arrays = std::make_shared<const std::vector<Array>>(std::vector{ids.finish(), text.finish()});
    all.fields.resize(columns);
    return {.schema = std::make_shared<const Schema>(all), .arrays = arrays, .rows = rows, .real_rows = rows};
  }

  RowTexts read_column(Shard& shard, ByteSource& file, size_t column) {
    shard.select({column});
    ArrayBuilder builder(shard.schema().fields[column], pool);
    for (size_t index = 0; const std::optional<int64_t> rows = shard.block_rows(index); ++index) {
      shard.block(index)->open(0, file, pool)->read(*rows, builder);
    }
    return spell_rows(builder.field(), builder.finish());
  }

  RowTexts read_arrayrecord(MemoryFile& file, const Batch& batch, size_t column) {
    const auto shard = arrayrecord::make_format()->open(file, pool);
    shard->assume(*batch.schema, false);
    EXPECT_EQ(shard->count_rows(), batch.rows);
    return read_column(*shard, file, column);
  }

  MemoryFile write_arrayrecord(const Batch& batch, std::optional<int> level) {
    MemoryFile file;
    const auto writer = arrayrecord::start_file(level, file);
    const EncodedBlock block = arrayrecord::encode(batch, level, pool);
    const int64_t promised = writer->size_with(block);
    writer->append(block);
    writer->finish();
    EXPECT_EQ(file.size(), promised);
    return file;
  }

  static RowTexts spell(const Batch& batch, size_t column) {
    return spell_rows(batch.schema->fields[column], batch.column(column));
  }

  BufferPool pool;
  std::mt19937_64 random{7};  // NOLINT(bugprone-random-generator-seed)
};

TEST_F(Records, ChecksumsHaveTheirPublishedValues) {
  EXPECT_EQ(crc32c(as_bytes("123456789")), 0xe3069283);
  const HighwayKey key = {0x0706050403020100, 0x0f0e0d0c0b0a0908, 0x1716151413121110, 0x1f1e1d1c1b1a1918};
  std::vector<uint8_t> counting(64);
  std::iota(counting.begin(), counting.end(), 0);
  const std::map<size_t, uint64_t> published = {
      {0, 0x907a56de22c26e53},  {1, 0x7eab43aac7cddd78},  {2, 0xb8d0569ab0b53d62}, {16, 0xcfab3489f97eb832},
      {31, 0x9fc7007ccf035a68}, {33, 0x2c90f73ca03181fc}, {64, 0x75542c5d4cd2a6ff}};
  on_each_vector_target([&] {
    for (const auto& [size, hash] : published) {
      for (size_t cut = 0; cut <= size; ++cut) {
        const Bytes all = Bytes(counting).first(size);
        EXPECT_EQ(
            highway_hash(key, std::array{all.first(cut / 2), all.subspan(cut / 2, cut - cut / 2), all.subspan(cut)}),
            hash);
      }
    }
  });
}

TEST_F(Records, VarintsOfEverySizeDecode) {
  on_each_vector_target([&] {
    for (int most_bits = 1; most_bits <= 64; ++most_bits) {
      std::vector<uint64_t> values(random() % 200);
      std::string packed;
      for (uint64_t& value : values) append_varint(packed, value = random() >> (63 - random() % most_bits));
      const size_t size = packed.size();
      packed.append(BufferPool::kSlack, '\x80');
      std::vector<uint64_t> decoded(size + 1 + BufferPool::kSlack / 8);
      EXPECT_THROW(example::decode_varints(as_bytes(packed).first(size + 1), decoded.data()), Error);
      decoded.resize(example::decode_varints(as_bytes(packed).first(size), decoded.data()));
      EXPECT_EQ(decoded, values);
    }
  });
}

TEST_F(Records, EveryFlippedBitOfATfRecordIsFound) {
  const Batch batch = make_batch(6);
  const Buffer file = tfrecord::encode(batch, pool).pieces[0];
  const auto format = tfrecord::make_format();
  const auto decoder = format->records()->make_decoder(*batch.schema, true);
  const auto read = [&] {
    std::vector<Bytes> records;
    std::vector<BadRecord> bad;
    format->records()->frame(file.bytes(), true, records);
    const std::vector<Array> arrays = decoder->decode(records, pool, bad);
    if (!bad.empty()) throw Error(bad[0].error);
    EXPECT_EQ(spell_rows(batch.schema->fields[0], arrays[0]), spell(batch, 0));
  };
  read();
  for (int64_t at = 0; at < file.size(); ++at) {
    file.data()[at] ^= 1 << at % 8;
    EXPECT_NE(error_of(read).find("checksum"), std::string::npos) << at;
    file.data()[at] ^= 1 << at % 8;
  }
}

TEST_F(Records, ADamagedExampleLeavesItsNeighboursAlone) {
  const Batch batch = make_batch(30);
  const Buffer file = tfrecord::encode(batch, pool).pieces[0];
  std::vector<Bytes> records;
  tfrecord::make_format()->records()->frame(file.bytes(), true, records);
  const Bytes good = records[29].subspan(12, records[29].size() - 16);
  const auto decoder = example::make_decoder(*batch.schema, true);
  for (int trial = 0; trial < 1000; ++trial) {
    std::vector<uint8_t> damaged(good.size() + BufferPool::kSlack);
    std::ranges::copy(good, damaged.begin());
    damaged[random() % good.size()] = random();
    const std::array given{good, Bytes(damaged).first(good.size()), good};
    example::start_learning()->learn(given);
    std::vector<BadRecord> bad;
    const std::vector<Array> arrays = decoder->decode(given, pool, bad);
    for (size_t column = 0; column < arrays.size(); ++column) {
      const RowTexts rows = spell_rows(batch.schema->fields[column], arrays[column]);
      ASSERT_EQ(rows.size(), 3 - bad.size());
      ASSERT_EQ(rows.back(), rows.front());
    }
  }
}

TEST_F(Records, ArrayRecordReadsBackAcrossMarkers) {
  const Batch batch = make_batch(1500);
  for (const std::optional<int> level : {std::optional<int>(), std::optional(1)}) {
    MemoryFile file = write_arrayrecord(batch, level);
    for (size_t column = 0; column < 2; ++column)
      EXPECT_EQ(read_arrayrecord(file, batch, column), spell(batch, column));
  }
}

TEST_F(Records, DamageToAnArrayRecordNamesItsPlace) {
  const Batch batch = make_batch(4);
  MemoryFile file = write_arrayrecord(batch, 1);
  const int64_t footer = arrayrecord::find_footer(file).offset;
  for (int64_t at = arrayrecord::kFirstChunk; at < footer + 100; ++at) {
    file.contents[at] ^= 4;
    const std::string message = error_of([&] { read_arrayrecord(file, batch, 0); });
    EXPECT_NE(message.find(" at byte "), std::string::npos) << at;
    EXPECT_NE(message.find("the hash does not match"), std::string::npos) << at;
    file.contents[at] ^= 4;
  }
}

TEST_F(Records, ALargeGroupIsSharedByThreads) {
  constexpr int64_t kRows = 600;
  std::string sizes;
  std::string values;
  for (int64_t row = 0; row < kRows; ++row) {
    append_varint(sizes, 3 * row);
    for (int64_t i = 0; i < 3 * row; ++i) values += static_cast<char>(i == 0 ? row : random() % 16);
  }
  const auto compressed = [&](const std::string& plain) {
    std::string stored;
    append_varint(stored, plain.size());
    return stored.append(as_text(compress(Codec::Zstd, 1, as_bytes(plain), pool).bytes()));
  };
  std::string data = "z";
  append_varint(data, compressed(sizes).size());
  data += compressed(sizes) + compressed(values);
  std::array<uint64_t, 5> header = {0, data.size(), arrayrecord::hash(as_bytes(data)), kRows << 8 | 'r', values.size()};
  const Bytes header_bytes(reinterpret_cast<const uint8_t*>(header.data()), sizeof header);
  header[0] = arrayrecord::hash(header_bytes.subspan(8));
  // A marker then falls within the header.
  const int64_t offset = arrayrecord::kMarkerSpacing - 10;
  MemoryFile file;
  file.contents = concat(std::string(offset, 0), as_text(header_bytes), data);
  for (int64_t at = arrayrecord::kMarkerSpacing; at < file.size(); at += arrayrecord::kMarkerSpacing) {
    file.contents.insert(at, arrayrecord::kMarkerBytes, 0);
  }

  const Schema schema{.fields = {Field("record", "z")}};
  const arrayrecord::Group group{{offset, file.size() - offset}, kRows, std::ssize(values)};
  const arrayrecord::GroupBlock block({&group, 1}, example::make_decoder(schema, true), {0});
  std::vector<std::jthread> threads;
  for (const int64_t first : {550, 0, 300}) {
    threads.emplace_back([&, first] {
      const auto cursor = block.open(0, file, pool);
      ArrayBuilder builder(schema.fields[0], pool);
      cursor->skip(first);
      cursor->read(kRows - first, builder);
      EXPECT_TRUE(as_text(builder.finish().values.bytes()) == values.substr(3 * first * (first - 1) / 2));
    });
  }
}

TEST_F(Records, ADamagedMegatronIndexIsRefusedOrHarmless) {
  const Batch batch = make_batch(8, 1);
  MemoryFile data;
  MemoryFile index;
  tokens::MegatronEncoder encoder(*batch.schema, std::nullopt);
  const auto writer = encoder.start(data, index);
  writer->append(encoder.encode(batch));
  writer->finish();
  const auto read = [&] { return read_column(*tokens::make_megatron_format()->open_pair(data, index), data, 0); };
  ASSERT_EQ(read().size(), 8);
  int refused = 0;
  for (char& byte : index.contents) {
    for (const char change : {'\x01', '\x80'}) {
      byte = static_cast<char>(byte ^ change);
      refused += error_of(read).empty() ? 0 : 1;
      byte = static_cast<char>(byte ^ change);
    }
  }
  // Some changes only move a sequence to the next document.
  EXPECT_GT(refused, 2 * index.size() - 12);
}

TEST_F(Records, ADamagedNumPyHeaderIsRefusedOrHarmless) {
  const std::string dict = "{'descr': '<u2', 'fortran_order': False, 'shape': (3, 2), }\n";
  MemoryFile file;
  file.contents =
      concat(std::string("\x93NUMPY\1\0", 8), std::string{static_cast<char>(dict.size()), 0}, dict, "aabbccddeeff");
  const auto read = [&] { return read_column(*tokens::make_npy_format()->open(file, pool), file, 0); };
  const RowTexts rows = read();
  ASSERT_EQ(rows.back(), "(x6565,x6666)");
  for (char& byte : std::span(file.contents).first(10 + dict.size())) {
    for (const char other : {'\0', '\'', '9', ')', '\xff'}) {
      const char before = std::exchange(byte, other);
      error_of([&] { EXPECT_EQ(read(), rows); });
      byte = before;
    }
  }
}

}  // namespace
}  // namespace headrace
