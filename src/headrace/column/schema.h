#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace headrace {

/// How an array's values lie in memory, as in the Arrow columnar format.
enum class Layout : uint8_t {
  Null,
  Bool,
  Fixed,      ///< width: bytes in a value
  Binary,     ///< width: bytes in an offset
  List,       ///< width: bytes in an offset. Maps too
  FixedList,  ///< width: elements in a list
  Struct,
  SparseUnion,
  DenseUnion,
  // The rest are encodings. They are expanded on reading, so no later stage meets them.
  Dictionary,  ///< width: bytes in an index. The one child holds the values
  RunEnd,
  BinaryView,
  ListView,  ///< width: bytes in an offset
};

struct Shape {
  Layout layout = Layout::Null;
  int32_t width = 0;

  bool is_encoding() const { return layout >= Layout::Dictionary; }
  bool is_union() const { return layout == Layout::SparseUnion || layout == Layout::DenseUnion; }
  bool has_validity() const { return layout != Layout::Null && layout != Layout::RunEnd && !is_union(); }
  bool operator==(const Shape&) const = default;
};

using Metadata = std::vector<std::pair<std::string, std::string>>;

/// Deeper types are refused, so that recursion over a type cannot exhaust the stack.
inline constexpr int kMaxNesting = 64;

struct Field {
  Field() = default;
  /// `format` is a format string of the Arrow C data interface.
  Field(std::string name, std::string format, std::vector<Field> children = {});

  /// Changes the type, keeping the children.
  void set_format(std::string new_format);
  /// Makes this the dictionary-encoded form of its type.
  void encode_as_dictionary(std::string index_format);

  std::string name;
  std::string format;
  Shape shape;
  bool nullable = true;
  bool keys_sorted = false;
  /// Which of an IPC stream's dictionaries holds the values.
  int64_t dictionary_id = 0;
  Metadata metadata;
  std::vector<Field> children;
};

struct Schema {
  std::vector<Field> fields;
  Metadata metadata;
};

/// The field as it is delivered: with every encoding replaced by the type of its values.
Field without_encodings(const Field& field);

/// Widens `field` to hold `other`'s values too: nulls, or 64-bit offsets. False if the types differ in more.
bool unify(Field& field, const Field& other);

/// The type in pyarrow's words, for messages.
std::string describe_type(const Field& field);

/// A union's type codes, in the order of its children.
std::vector<int> union_type_codes(const Field& field);

bool is_text(const Field& field);

/// Removes the keys that make the field an extension type, for when its storage type has changed.
void drop_extension(Field& field);

}  // namespace headrace
