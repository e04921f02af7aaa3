#include <gtest/gtest.h>

#include <string>

#include "headrace/base/byte_cursor.h"

namespace headrace {
namespace {

TEST(ByteCursor, ReadsVarintsAndZigzags) {
  ByteCursor cursor(as_bytes("\xac\x02\x03\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01"));
  EXPECT_EQ(cursor.varint(), 300U);
  EXPECT_EQ(cursor.zigzag(), -2);
  EXPECT_EQ(cursor.zigzag(), INT64_MIN);
  EXPECT_EQ(cursor.remaining(), 0);
}

TEST(ByteCursor, RefusesToPassTheEnd) {
  ByteCursor cursor(as_bytes("abc"));
  EXPECT_THROW(cursor.read<uint32_t>(), EndOfBytes);
  EXPECT_THROW(cursor.take(UINT64_MAX), EndOfBytes);
  EXPECT_EQ(as_text(cursor.take(3)), "abc");
}

TEST(ByteCursor, RefusesAnEndlessVarint) {
  const std::string endless(20, '\x80');
  EXPECT_THROW(ByteCursor(as_bytes(endless)).varint(), Error);
}

TEST(ByteRange, FitsIsSafeForAnyValues) {
  EXPECT_TRUE((ByteRange{4, 6}.fits(10)));
  EXPECT_FALSE((ByteRange{4, 7}.fits(10)));
  EXPECT_FALSE((ByteRange{-1, 1}.fits(10)));
  EXPECT_FALSE((ByteRange{4, INT64_MAX}.fits(10)));
}

TEST(Error, GathersPlacesFromTheInsideOut) {
  try {
    at_place([] { at_place([] { corrupt("bad checksum"); }, "page ", 3); }, "a.parquet");
    FAIL();
  } catch (const Error& error) {
    EXPECT_EQ(error.message(), "a.parquet: page 3: bad checksum");
    EXPECT_EQ(error.kind(), ErrorKind::Corrupt);
  }
}

}  // namespace
}  // namespace headrace
