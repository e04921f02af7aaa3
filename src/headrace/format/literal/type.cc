#include "headrace/format/literal/type.h"

#include <algorithm>
#include <utility>

namespace headrace::literal {
namespace {

Metadata::value_type json_name() { return {"ARROW:extension:name", "arrow.json"}; }

Type nested_type_of(const Field& field) {
  if (field.format == "+m" && type_of(field.children[0].children[0]) == Type::Text) return Type::Map;
  if (field.shape.layout == Layout::List || field.shape.layout == Layout::FixedList) return Type::List;
  return field.shape.layout == Layout::Struct ? Type::Struct : Type::Other;
}

}  // namespace

Type type_of(const Field& field) {
  if (field.shape.is_encoding()) return Type::Other;
  switch (field.format[0]) {
    case 'n': return Type::Null;
    case 'b': return Type::Bool;
    case 'c':
    case 's':
    case 'i':
    case 'l': return Type::Signed;
    case 'C':
    case 'S':
    case 'I':
    case 'L': return Type::Unsigned;
    case 'e': return Type::Half;
    case 'f': return Type::Float;
    case 'g': return Type::Double;
    case 'd': return field.shape.width <= 16 ? Type::Decimal : Type::Other;
    case 'u':
    case 'U': return std::ranges::count(field.metadata, json_name()) > 0 ? Type::Json : Type::Text;
    case 'z':
    case 'Z':
    case 'w': return Type::Binary;
    case 't':
      if (field.format[1] == 'i') return Type::Other;
      return field.format[1] == 'D' ? Type::Signed : Type::Time;
    default: return nested_type_of(field);
  }
}

bool can_be_written_out(const Field& field) {
  return type_of(field) != Type::Other && std::ranges::all_of(field.children, can_be_written_out);
}

Field json_field(std::string name) {
  Field field(std::move(name), "u");
  field.metadata = {json_name(), {"ARROW:extension:metadata", ""}};
  return field;
}

DecimalDigits decimal_digits(const Field& field) {
  // The format is "d:precision,scale".
  return {.precision = std::stoi(field.format.substr(2)),
          .scale = std::stoi(field.format.substr(field.format.find(',') + 1))};
}

}  // namespace headrace::literal
