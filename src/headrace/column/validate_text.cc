#include "headrace/column/validate_text.h"

#include <algorithm>

#include "headrace/base/utf8.h"
#include "headrace/column/inner_range.h"

namespace headrace {
namespace {

bool holds_text(const Field& field) { return is_text(field) || std::ranges::any_of(field.children, holds_text); }

bool are_valid_strings(const Array& array, int64_t start, int64_t count) {
  const std::string_view text = as_text(array.values.bytes());
  const int64_t end = array.offset_at(start + count);
  // Text that is valid as a whole is valid in parts, unless one starts inside a character.
  for (int64_t row = start; row < start + count; ++row) {
    const int64_t at = array.offset_at(row);
    if (at < end && (text[at] & 0xc0) == 0x80) return false;
  }
  return is_utf8(text.substr(array.offset_at(start), end - array.offset_at(start)));
}

bool is_valid_text(const Field& field, const Array& array, int64_t start, int64_t count);

bool are_valid_rows(const Field& field, const Array& array, int64_t start, int64_t count) {
  if (is_text(field)) return are_valid_strings(array, start, count);
  for (size_t i = 0; i < field.children.size(); ++i) {
    const Array& child = array.children[i];
    const ByteRange inner =
        array.shape.layout == Layout::DenseUnion ? ByteRange{0, child.length} : inner_range(array, start, count);
    if (!is_valid_text(field.children[i], child, inner.offset, inner.size)) return false;
  }
  return true;
}

bool is_valid_text(const Field& field, const Array& array, int64_t start, int64_t count) {
  if (!holds_text(field)) return true;
  bool all_valid = true;
  for_each_validity_run(array, start, count, [&](int64_t first, int64_t run, bool present) {
    all_valid = all_valid && (!present || are_valid_rows(field, array, first, run));
  });
  return all_valid;
}

}  // namespace

std::optional<int64_t> find_invalid_text(const Field& field, const Array& array) {
  if (is_valid_text(field, array, 0, array.length)) return std::nullopt;
  int64_t row = 0;
  while (is_valid_text(field, array, row, 1)) ++row;
  return row;
}

}  // namespace headrace
