#include "array_text.h"

#include <algorithm>
#include <stdexcept>

#include "headrace/base/error.h"

namespace headrace {
namespace {

void spell_bytes(Bytes bytes, std::string& text) {
  const char* digits = "0123456789abcdef";
  text += 'x';
  const size_t start = text.size();
  text.resize(start + 2 * bytes.size());
  char* out = text.data() + start;
  for (const uint8_t byte : bytes) {
    *out++ = digits[byte >> 4];
    *out++ = digits[byte & 15];
  }
}

void spell(const Field& field, const Array& array, int64_t row, std::string& text);

void spell_list(const Field& field, const Array& array, int64_t begin, int64_t end, std::string& text) {
  text += '(';
  for (int64_t element = begin; element < end; ++element) {
    if (element > begin) text += ',';
    spell(field.children[0], array.children[0], element, text);
  }
  text += ')';
}

void spell_struct(const Field& field, const Array& array, int64_t slot, std::string& text) {
  text += '(';
  for (size_t i = 0; i < field.children.size(); ++i) {
    if (i > 0) text += ',';
    spell(field.children[i], array.children[i], slot, text);
  }
  text += ')';
}

void spell_union(const Field& field, const Array& array, int64_t slot, std::string& text) {
  const int code = array.values.bytes()[slot];
  const std::vector<int> codes = union_type_codes(field);
  const auto member = std::ranges::find(codes, code) - codes.begin();
  const bool is_dense = array.shape.layout == Layout::DenseUnion;
  text += concat("(", code, ",");
  spell(field.children[member], array.children[member], is_dense ? array.offsets.as<int32_t>()[slot] : slot, text);
  text += ')';
}

void spell(const Field& field, const Array& array, int64_t row, std::string& text) {
  if (row < 0 || row >= array.length) throw std::out_of_range(concat("row ", row, " of ", array.length));
  if (array.shape.layout == Layout::Null || !array.is_valid(row)) {
    text += '-';
    return;
  }
  const int64_t slot = array.offset + row;
  const int64_t width = array.shape.width;
  switch (array.shape.layout) {
    case Layout::Bool: text += get_bit(array.values.data(), slot) ? '1' : '0'; break;
    case Layout::Fixed: spell_bytes(array.values.bytes().subspan(slot * width, width), text); break;
    case Layout::Binary: spell_bytes(array.bytes_at(row), text); break;
    case Layout::List: spell_list(field, array, array.offset_at(row), array.offset_at(row + 1), text); break;
    case Layout::FixedList: spell_list(field, array, slot * width, (slot + 1) * width, text); break;
    case Layout::Struct: spell_struct(field, array, slot, text); break;
    default: spell_union(field, array, slot, text);
  }
}

}  // namespace

RowTexts spell_rows(const Field& field, const Array& array) {
  RowTexts rows(array.length);
  for (int64_t row = 0; row < array.length; ++row) spell(field, array, row, rows[row]);
  return rows;
}

}  // namespace headrace
