#include "headrace/codec/codec.h"

#include <gtest/gtest.h>

#include <array>

#include "fixtures.h"
#include "headrace/base/base64.h"
#include "headrace/base/error.h"
#include "headrace/codec/gradual.h"

namespace headrace {
namespace {

std::string compressed_fixture(const std::string& name) {
  return read_whole_file(fixture_folder() / "compressed" / name);
}

std::string decompressed(Codec codec, const std::string& input, size_t size) {
  std::vector<uint8_t> output(size);
  decompress(codec, as_bytes(input), output);
  return std::string(as_text(output));
}

struct Sample {
  Codec codec;
  const char* file;
};

class EachCodec : public testing::TestWithParam<Sample> {
 protected:
  Codec codec_ = GetParam().codec;
  std::string text_ = compressed_fixture("text");
  std::string input_ = compressed_fixture(GetParam().file);
};

TEST_P(EachCodec, RestoresWhatPyarrowCompressed) { EXPECT_TRUE(decompressed(codec_, input_, text_.size()) == text_); }

TEST_P(EachCodec, RefusesAnyOtherSize) {
  EXPECT_THROW(decompressed(codec_, input_, text_.size() - 1), Error);
  EXPECT_THROW(decompressed(codec_, input_, text_.size() + 1), Error);
}

TEST_P(EachCodec, RefusesCutInputAndThenWorksAgain) {
  for (const size_t size : {size_t{0}, size_t{3}, input_.size() / 2, input_.size() - 1}) {
    EXPECT_THROW(decompressed(codec_, input_.substr(0, size), text_.size()), Error) << size;
  }
  EXPECT_TRUE(decompressed(codec_, input_, text_.size()) == text_);
}

INSTANTIATE_TEST_SUITE_P(Codecs, EachCodec,
                         testing::Values(Sample{Codec::None, "text"}, Sample{Codec::Snappy, "snappy"},
                                         Sample{Codec::Gzip, "gzip"}, Sample{Codec::Brotli, "brotli"},
                                         Sample{Codec::Zstd, "zstd"}, Sample{Codec::Lz4Block, "lz4_raw"},
                                         Sample{Codec::Lz4Hadoop, "lz4_raw"}, Sample{Codec::Lz4Frame, "lz4"}));

TEST(Codec, ReadsSeveralGzipMembers) {
  const std::string text = compressed_fixture("text");
  const std::string member = compressed_fixture("gzip");
  EXPECT_TRUE(decompressed(Codec::Gzip, member + member, 2 * text.size()) == text + text);
}

TEST(Codec, ReadsHadoopsLz4Blocks) {
  const auto big_endian = [](size_t size) {
    const uint32_t swapped = __builtin_bswap32(static_cast<uint32_t>(size));
    return std::string(reinterpret_cast<const char*>(&swapped), sizeof swapped);
  };
  const std::string text = compressed_fixture("text");
  const std::string block = compressed_fixture("lz4_raw");
  const std::string framed = big_endian(text.size()) + big_endian(block.size()) + block;
  EXPECT_TRUE(decompressed(Codec::Lz4Hadoop, framed + framed, 2 * text.size()) == text + text);
  // What exceeds Hadoop's buffer is one block of several parts.
  const std::string part = big_endian(block.size()) + block;
  const std::string parted = big_endian(2 * text.size()) + part + part + framed;
  EXPECT_TRUE(decompressed(Codec::Lz4Hadoop, parted, 3 * text.size()) == text + text + text);
  EXPECT_THROW(decompressed(Codec::Lz4Hadoop, parted, 2 * text.size()), Error);
}

TEST(Codec, ReadsBrotliWithALargeWindow) {
  // A window of 2^26, three bytes as they are, and an empty last block.
  const std::string input(
      "\x11\x1a\x04\x00\x02"
      "abc\x03",
      9);
  EXPECT_EQ(decompressed(Codec::Brotli, input, 3), "abc");
  const std::array pieces = {as_bytes(input)};
  std::array<uint8_t, 2> start{};
  decompress_gradually(Codec::Brotli, pieces, 3)->read(start);
  EXPECT_EQ(as_text(start), "ab");
}

TEST(Codec, ReadsSeveralBzip2StreamsAndRefusesACutOne) {
  const std::string stream = decode_base64("QlpoOTFBWSZTWWSMu3MAAAABADgAIAAhmBmEYXckU4UJBkjLtzA=").value_or("");
  EXPECT_EQ(decompressed(Codec::Bzip2, stream + stream, 6), "abcabc");
  EXPECT_THROW(decompressed(Codec::Bzip2, stream + stream, 3), Error);
  EXPECT_THROW(decompressed(Codec::Bzip2, stream.substr(0, stream.size() - 1), 3), Error);
  const std::array pieces = {as_bytes(stream).first(9), as_bytes(stream).subspan(9), as_bytes(stream)};
  std::array<uint8_t, 5> start{};
  decompress_gradually(Codec::Bzip2, pieces, 6)->read(start);
  EXPECT_EQ(as_text(start), "abcab");
}

TEST(Codec, Crc32GivesTheStandardCheckValue) { EXPECT_EQ(crc32(as_bytes("123456789")), 0xcbf43926); }

TEST(Codec, DecodesBase64OrSaysItIsNot) {
  EXPECT_EQ(decode_base64("aGVhZHJhY2U="), "headrace");
  EXPECT_EQ(decode_base64("not*base64"), std::nullopt);
}

}  // namespace
}  // namespace headrace
