#include "headrace/column/offset_widths.h"

#include <algorithm>

#include "headrace/base/buffer_pool.h"
#include "headrace/column/bitmap.h"
#include "headrace/column/inner_range.h"

namespace headrace {
namespace {

void make_large(Field& field) {
  if (field.shape.layout == Layout::List) {
    field.set_format("+L");
  } else {
    field.set_format(is_text(field) ? "U" : "Z");
  }
}

void take_widths(Field& field, const Array& array) {
  if (array.shape != field.shape) make_large(field);
  for (size_t i = 0; i < field.children.size(); ++i) take_widths(field.children[i], array.children[i]);
}

/// Gives the rows offsets from zero.
void rebase_rows(Field& field, const Array& rows, ByteRange covered, Array& rebased, BufferPool& pool) {
  if (covered.size > INT32_MAX) make_large(field);
  rebased.offsets = pool.allocate((rows.length + 1) * field.shape.width);
  with_offset_type(field.shape.width, [&]<class Offset>(Offset) {
    for (int64_t row = 0; row <= rows.length; ++row) {
      rebased.offsets.as<Offset>()[row] = static_cast<Offset>(rows.offset_at(row) - covered.offset);
    }
  });
}

Array fit_widths(Field& field, Array rows, BufferPool& pool) {
  if (rows.shape.is_union()) take_widths(field, rows);
  if (has_widths_of(rows, field)) return rows;
  Array fitted{.length = rows.length};
  if (!rows.validity.empty()) {
    BitmapBuilder validity(pool);
    validity.append(rows.validity.data(), rows.offset, rows.length);
    fitted.validity = validity.finish();
  }
  const Layout layout = rows.shape.layout;
  const ByteRange inner = inner_range(rows, 0, rows.length);
  if (layout == Layout::Binary || layout == Layout::List) rebase_rows(field, rows, inner, fitted, pool);
  if (layout == Layout::Binary) fitted.values = rows.values.slice(inner.offset, inner.size);
  for (size_t i = 0; i < field.children.size(); ++i) {
    fitted.children.push_back(fit_widths(field.children[i], rows.children[i].slice(inner.offset, inner.size), pool));
  }
  fitted.shape = field.shape;
  return fitted;
}

}  // namespace

bool has_narrow_offsets(const Field& field) {
  return field.shape == Shape{Layout::Binary, 4} || field.shape == Shape{Layout::List, 4} ||
         std::ranges::any_of(field.children, has_narrow_offsets);
}

bool has_widths_of(const Array& array, const Field& field) {
  return array.shape == field.shape && std::ranges::equal(array.children, field.children, has_widths_of);
}

Batch with_true_widths(const Batch& batch) {
  BufferPool pool(0);
  Schema schema = *batch.schema;
  std::vector<Array> arrays;
  arrays.reserve(schema.fields.size());
  for (Field& field : schema.fields) arrays.push_back(fit_widths(field, batch.column(arrays.size()), pool));
  Batch fitted = batch;
  fitted.first_row = 0;
  fitted.arrays = std::make_shared<const std::vector<Array>>(std::move(arrays));
  const auto agrees = std::ranges::equal(*fitted.arrays, batch.schema->fields, has_widths_of);
  if (!agrees) fitted.schema = std::make_shared<const Schema>(std::move(schema));
  return fitted;
}

}  // namespace headrace
