#include <gtest/gtest.h>
#include <simdutf.h>

#include <random>

#include "each_vector_target.h"
#include "headrace/format/jsonl/encoder.h"
#include "headrace/format/jsonl/format.h"
#include "headrace/format/record_format.h"

namespace headrace {
namespace {

struct Reading {
  Schema schema;
  /// The rows, written again.
  std::string lines;
  std::vector<std::string> errors;
};

/// Learns the schema from `sample`, or from the text itself.
Reading read(const std::string& text, const std::string& sample = {}) {
  BufferPool pool;
  const auto format = jsonl::make_format();
  const Buffer bytes = pool.copy(as_bytes(text));
  const Buffer sample_bytes = pool.copy(as_bytes(sample.empty() ? text : sample));
  // What follows a line must not complete it.
  std::fill_n(bytes.data() + bytes.size(), BufferPool::kSlack, text.size() % 2 == 0 ? '"' : '}');
  std::vector<Bytes> records;
  format->records()->frame(sample_bytes.bytes(), true, records);
  const auto learner = format->records()->start_learning();
  for (const Bytes record : records) {
    const auto later = format->records()->start_learning();
    later->learn({&record, 1});
    learner->merge(*later);
  }
  Reading reading{.schema = learner->schema()};

  records.clear();
  format->records()->frame(bytes.bytes(), true, records);
  std::vector<BadRecord> bad;
  auto arrays = format->records()->make_decoder(reading.schema, true)->decode(records, pool, bad);
  for (const BadRecord& record : bad) reading.errors.push_back(record.error.message());
  const Batch batch{.arrays = std::make_shared<std::vector<Array>>(std::move(arrays)),
                    .rows = std::ssize(records) - std::ssize(bad)};
  for (const Buffer& piece : jsonl::Encoder(reading.schema).encode(batch).pieces)
    reading.lines += as_text(piece.bytes());
  return reading;
}

TEST(Jsonl, EscapesAreReadAndWrittenAtEveryPosition) {
  const std::vector<std::pair<std::string, std::string>> escapes{
      {"\\n", "\\n"},          {"\\\\", "\\\\"}, {"\\\"", "\\\""},           {"\\/", "/"},
      {"\\u0001", "\\u0001"},  {"\\u00E9", "é"}, {"\\u4e2d\\u6587", "中文"}, {"😀", "😀"},
      {"\\ud83d\\ude00", "😀"}};
  std::string given;
  std::string expected;
  for (const size_t first : {0, 4020}) {
    for (size_t size = first; size < first + 150; ++size) {
      for (const auto& [escape, written] : escapes) {
        given += concat(R"({"t":")", std::string(size, 'a'), escape, std::string(size % 67, 'b'), "\"}\n");
        expected += concat(R"({"t":")", std::string(size, 'a'), written, std::string(size % 67, 'b'), "\"}\n");
      }
    }
  }
  on_each_vector_target([&] { EXPECT_TRUE(read(given).lines == expected); });
}

TEST(Jsonl, IntegersOfEveryLengthKeepTheirDigits) {
  std::string text;
  for (size_t digits = 1; digits <= 19; ++digits) {
    const std::string number = std::string("1020304050607080901").substr(0, digits);
    text += concat("{\"a\":", number, ",\"b\":-", number, ",\"c\":", std::string(digits, '9'), "}\n");
  }
  text += "{\"a\":0,\"b\":-9223372036854775808,\"c\":18446744073709551615}\n";
  const Reading reading = read(text);
  EXPECT_EQ(reading.lines, text);
  EXPECT_EQ(describe_type(Field("", "+s", reading.schema.fields)), "struct<a: int64, b: int64, c: uint64>");
}

constexpr std::string_view kNested = R"({"a":[{"b":"x\n","c":[1,null]},null],"d":true,"e":{"f":-1.5e-07,"g":"é"}})";

TEST(Jsonl, ALineThatIsCutAnywhereLeavesNoTrace) {
  const std::string whole = concat(kNested, "\n");
  for (size_t size = 1; size < kNested.size(); ++size) {
    const std::string cut(kNested.substr(0, size));
    const Reading reading = read(concat(whole, cut, "\n", whole, cut));
    EXPECT_EQ(reading.lines, whole + whole) << cut;
    EXPECT_EQ(reading.errors.size(), 2) << cut;
  }
}

TEST(Jsonl, DamageGivesAnErrorOrRowsThatReadBack) {
  constexpr std::string_view kBytes = "{}[]\",:\\u0d8.-eEn \x01\xc3\xff";
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): a failure must repeat.
  for (int trial = 0; trial < 3000; ++trial) {
    std::string line(kNested);
    for (int change = 0; change <= trial % 3; ++change) line[random() % line.size()] = kBytes[random() % kBytes.size()];
    const Reading reading = read(concat(kNested, "\n", line));
    for (const std::string& error : reading.errors) EXPECT_TRUE(simdutf::validate_utf8(error.data(), error.size()));
    EXPECT_EQ(std::ranges::count(reading.lines, '\n') + reading.errors.size(), 2) << line;
    EXPECT_EQ(read(reading.lines).lines, reading.lines) << line;
  }
}

TEST(Jsonl, WhatASampleDidNotShowIsAnError) {
  const std::string sample = R"({"i":1,"f":0.5,"o":{"a":1},"n":null})";
  const Reading reading = read(R"({"i":1.5}
{"f":9007199254740993}
{"o":{"b":2}}
{"n":0}
{"new":[]}
{"i":2.0,"f":3,"new":null})",
                               sample);
  EXPECT_EQ(reading.lines, "{\"i\":2,\"f\":3.0,\"o\":null,\"n\":null}\n");
  EXPECT_EQ(reading.errors, (std::vector<std::string>{
                                "column 'i': 1.5 does not fit the type int64",
                                "column 'f': 9007199254740993 does not fit the type float64",
                                "column 'o': field 'b' is not in the dataset's schema",
                                "column 'n': 0 does not fit the type null",
                                "column 'new' is not in the dataset's schema",
                            }));
}

TEST(Jsonl, NestingIsLimited) {
  const auto nested = [](size_t depth) {
    return concat("{\"a\":", std::string(depth, '['), std::string(depth, ']'), "}\n");
  };
  EXPECT_EQ(read(nested(1000)).lines, nested(1000));
  const Reading reading = read(nested(100'000), nested(1000));
  ASSERT_EQ(reading.errors.size(), 1);
  EXPECT_TRUE(reading.errors[0].ends_with("values are nested over 1000 deep"));
}

}  // namespace
}  // namespace headrace
