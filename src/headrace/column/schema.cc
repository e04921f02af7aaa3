#include "headrace/column/schema.h"

#include <algorithm>
#include <array>
#include <charconv>

#include "headrace/base/error.h"

namespace headrace {
namespace {

struct KnownType {
  std::string_view format;  ///< One that ends in a colon is followed by parameters.
  std::string_view name;
  Shape shape;
};

constexpr auto kTypes = std::to_array<KnownType>({
    {"f", "float32", {Layout::Fixed, 4}},
    {"g", "float64", {Layout::Fixed, 8}},
    {"e", "float16", {Layout::Fixed, 2}},
    {"c", "int8", {Layout::Fixed, 1}},
    {"s", "int16", {Layout::Fixed, 2}},
    {"i", "int32", {Layout::Fixed, 4}},
    {"l", "int64", {Layout::Fixed, 8}},
    {"C", "uint8", {Layout::Fixed, 1}},
    {"S", "uint16", {Layout::Fixed, 2}},
    {"I", "uint32", {Layout::Fixed, 4}},
    {"L", "uint64", {Layout::Fixed, 8}},
    {"b", "bool", {Layout::Bool, 0}},
    {"n", "null", {Layout::Null, 0}},
    {"u", "string", {Layout::Binary, 4}},
    {"U", "large_string", {Layout::Binary, 8}},
    {"z", "binary", {Layout::Binary, 4}},
    {"Z", "large_binary", {Layout::Binary, 8}},
    {"vu", "string_view", {Layout::BinaryView, 16}},
    {"vz", "binary_view", {Layout::BinaryView, 16}},
    {"w:", "fixed_size_binary", {Layout::Fixed, 0}},
    {"d:", "decimal", {Layout::Fixed, 16}},
    {"tdD", "date32", {Layout::Fixed, 4}},
    {"tdm", "date64", {Layout::Fixed, 8}},
    {"tts", "time32[s]", {Layout::Fixed, 4}},
    {"ttm", "time32[ms]", {Layout::Fixed, 4}},
    {"ttu", "time64[us]", {Layout::Fixed, 8}},
    {"ttn", "time64[ns]", {Layout::Fixed, 8}},
    {"tss:", "timestamp[s]", {Layout::Fixed, 8}},
    {"tsm:", "timestamp[ms]", {Layout::Fixed, 8}},
    {"tsu:", "timestamp[us]", {Layout::Fixed, 8}},
    {"tsn:", "timestamp[ns]", {Layout::Fixed, 8}},
    {"tDs", "duration[s]", {Layout::Fixed, 8}},
    {"tDm", "duration[ms]", {Layout::Fixed, 8}},
    {"tDu", "duration[us]", {Layout::Fixed, 8}},
    {"tDn", "duration[ns]", {Layout::Fixed, 8}},
    {"tiM", "month_interval", {Layout::Fixed, 4}},
    {"tiD", "day_time_interval", {Layout::Fixed, 8}},
    {"tin", "month_day_nano_interval", {Layout::Fixed, 16}},
    {"+l", "list", {Layout::List, 4}},
    {"+L", "large_list", {Layout::List, 8}},
    {"+m", "map", {Layout::List, 4}},
    {"+vl", "list_view", {Layout::ListView, 4}},
    {"+vL", "large_list_view", {Layout::ListView, 8}},
    {"+w:", "fixed_size_list", {Layout::FixedList, 0}},
    {"+s", "struct", {Layout::Struct, 0}},
    {"+us:", "sparse_union", {Layout::SparseUnion, 0}},
    {"+ud:", "dense_union", {Layout::DenseUnion, 0}},
    {"+r", "run_end_encoded", {Layout::RunEnd, 0}},
});

const KnownType& type_of(std::string_view format) {
  const size_t colon = format.find(':');
  const std::string_view key = colon == std::string_view::npos ? format : format.substr(0, colon + 1);
  const auto* found = std::ranges::find(kTypes, key, &KnownType::format);
  if (found == kTypes.end()) fail(ErrorKind::Unsupported, "unknown Arrow type '", format, "'");
  return *found;
}

// The comma-separated integers after the colon.
std::vector<int> parameters_of(std::string_view format) {
  std::vector<int> parameters;
  const char* end = format.data() + format.size();
  for (const char* separator = format.data() + format.find(':'); end - separator > 1;) {
    const auto [next, error] = std::from_chars(separator + 1, end, parameters.emplace_back());
    if (error != std::errc{}) corrupt("invalid Arrow type '", format, "'");
    separator = next;
  }
  return parameters;
}

Shape shape_of(std::string_view format) {
  const KnownType& type = type_of(format);
  Shape shape = type.shape;
  if (type.format == "w:" || type.format == "+w:") {
    const std::vector<int> parameters = parameters_of(format);
    if (parameters.size() != 1 || parameters[0] < 0) corrupt("invalid size in the type ", type.name);
    shape.width = parameters[0];
  } else if (type.format == "d:") {
    const std::vector<int> parameters = parameters_of(format);
    const int bits = parameters.size() > 2 ? parameters[2] : 128;
    if (bits != 32 && bits != 64 && bits != 128 && bits != 256) corrupt("a decimal type has ", bits, " bits");
    shape.width = bits / 8;
  }
  return shape;
}

bool has_valid_children(const Field& field) {
  const std::vector<Field>& children = field.children;
  switch (field.shape.layout) {
    case Layout::Struct: return true;
    case Layout::List:
    case Layout::FixedList:
    case Layout::ListView:
      return children.size() == 1 &&
             (field.format != "+m" || (children[0].format == "+s" && children[0].children.size() == 2));
    case Layout::RunEnd:
      return children.size() == 2 && children[0].shape.layout == Layout::Fixed &&
             (children[0].format == "s" || children[0].format == "i" || children[0].format == "l");
    case Layout::SparseUnion:
    case Layout::DenseUnion: {
      const std::vector<int> codes = union_type_codes(field);
      return !codes.empty() && codes.size() == children.size() &&
             std::ranges::all_of(codes, [](int code) { return code >= 0 && code < 128; });
    }
    default: return children.empty();
  }
}

bool holds_encoding(const Field& field) {
  return field.shape.is_encoding() || std::ranges::any_of(field.children, holds_encoding);
}

std::string_view with_small_offsets(std::string_view format) {
  if (format == "U") return "u";
  if (format == "Z") return "z";
  if (format == "+L") return "+l";
  return format;
}

}  // namespace

Field::Field(std::string name, std::string format, std::vector<Field> children)
    : name(std::move(name)), children(std::move(children)) {
  set_format(std::move(format));
}

void Field::set_format(std::string new_format) {
  format = std::move(new_format);
  shape = shape_of(format);
  if (!has_valid_children(*this)) corrupt("the field '", name, "' has the wrong children for a ", type_of(format).name);
}

void Field::encode_as_dictionary(std::string index_format) {
  children = {Field(name, std::move(format), std::move(children))};
  format = std::move(index_format);
  shape = {Layout::Dictionary, shape_of(format).width};
}

Field without_encodings(const Field& field) {
  if (!holds_encoding(field)) return field;
  Field plain = field;
  for (Field& child : plain.children) child = without_encodings(child);
  if (field.shape.layout == Layout::Dictionary || field.shape.layout == Layout::RunEnd) {
    Field values = std::move(plain.children.back());
    plain.children = std::move(values.children);
    plain.set_format(values.format);
  } else if (field.shape.layout == Layout::BinaryView) {
    plain.set_format(is_text(field) ? "U" : "Z");
  } else if (field.shape.layout == Layout::ListView) {
    plain.set_format(field.shape.width == 4 ? "+l" : "+L");
  }
  drop_extension(plain);
  return plain;
}

bool unify(Field& field, const Field& other) {
  if (with_small_offsets(field.format) != with_small_offsets(other.format)) return false;
  if (field.children.size() != other.children.size()) return false;
  if (other.shape.width > field.shape.width) field.set_format(other.format);
  field.nullable |= other.nullable;
  // Writers disagree on what a list's element and a map's entries are called.
  if (field.format == "+m") {
    std::vector<Field>& entry = field.children[0].children;
    return unify(entry[0], other.children[0].children[0]) && unify(entry[1], other.children[0].children[1]);
  }
  for (size_t i = 0; i < field.children.size(); ++i) {
    if (field.shape.layout == Layout::Struct && field.children[i].name != other.children[i].name) return false;
    if (!unify(field.children[i], other.children[i])) return false;
  }
  return true;
}

std::string describe_type(const Field& field) {
  const KnownType& type = type_of(field.format);
  std::string text(type.name);
  for (const Field& child : field.children) {
    text += &child == field.children.data() ? "<" : ", ";
    if (field.shape.layout == Layout::Struct) text += concat(child.name, ": ");
    text += describe_type(child);
  }
  if (!field.children.empty()) text += '>';
  if (field.format.size() > type.format.size()) text += concat("[", field.format.substr(type.format.size()), "]");
  return text;
}

std::vector<int> union_type_codes(const Field& field) { return parameters_of(field.format); }

bool is_text(const Field& field) { return field.format == "u" || field.format == "U" || field.format == "vu"; }

void drop_extension(Field& field) {
  std::erase_if(field.metadata, [](const auto& entry) { return entry.first.starts_with("ARROW:extension:"); });
}

}  // namespace headrace
