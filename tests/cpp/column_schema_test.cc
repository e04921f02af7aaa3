#include <gtest/gtest.h>

#include <array>

#include "headrace/base/error.h"
#include "headrace/column/builder.h"
#include "headrace/column/schema.h"
#include "headrace/column/validate_text.h"

namespace headrace {
namespace {

Field list_of(const std::string& list, const std::string& element) { return {"ids", list, {Field("item", element)}}; }

TEST(Schema, UnifyWidensOffsetsAtAnyDepth) {
  Field field = list_of("+l", "U");
  ASSERT_TRUE(unify(field, list_of("+L", "u")));
  EXPECT_EQ(describe_type(field), "large_list<large_string>");
}

TEST(Schema, UnifyRefusesOtherDifferences) {
  Field integers = list_of("+l", "i");
  EXPECT_FALSE(unify(integers, list_of("+l", "l")));
  Field point("point", "+s", {Field("x", "f")});
  EXPECT_FALSE(unify(point, Field("point", "+s", {Field("y", "f")})));
}

TEST(Schema, EncodingsGiveWayToTheirValues) {
  Field encoded("city", "vu");
  encoded.encode_as_dictionary("s");
  EXPECT_EQ(describe_type(without_encodings(Field("cities", "+vl", {encoded}))), "list<large_string>");
}

TEST(Schema, MalformedTypesAreRefused) {
  for (const char* format : {"?", "w:", "w:-1", "d:9,2,7", "+l", "+us:0"})
    EXPECT_THROW(Field("", format), Error) << format;
}

std::optional<int64_t> first_invalid(const std::vector<std::string>& strings) {
  const Field field("text", "u");
  BufferPool pool;
  ArrayBuilder builder(field, pool);
  for (const std::string& text : strings) {
    const std::array sizes = {static_cast<uint32_t>(text.size())};
    copy_bytes(builder.extend_binary(sizes), as_bytes(text).data(), sizes[0]);
  }
  return find_invalid_text(field, builder.finish());
}

TEST(ValidateText, FindsTheFirstRowThatIsNotUtf8) {
  EXPECT_EQ(first_invalid({"", "caf\xc3\xa9", ""}), std::nullopt);
  EXPECT_EQ(first_invalid({"fine", "\xff", "\xff"}), 1);
  EXPECT_EQ(first_invalid({"fine", "caf\xc3", "\xa9"}), 1) << "a character may not straddle two rows";
}

}  // namespace
}  // namespace headrace
