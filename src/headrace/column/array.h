#pragma once

#include <cstdint>
#include <vector>

#include "headrace/base/buffer.h"
#include "headrace/column/bitmap.h"
#include "headrace/column/schema.h"

namespace headrace {

/// A column's values in Arrow layout. Copies share the buffers. Whoever makes one has checked its offsets and
/// aligned its buffers, so readers check nothing.
struct Array {
  Shape shape;
  int64_t length = 0;
  /// Rows to pass over in this array's buffers, and in the children of a struct, fixed list or sparse union.
  int64_t offset = 0;
  /// Empty when no row is null.
  Buffer validity;
  /// Values, bits, string bytes, views, dictionary indices, list view sizes or union type codes.
  Buffer values;
  Buffer offsets;
  /// The bytes that views point into.
  std::vector<Buffer> view_data;
  std::vector<Array> children;

  bool is_valid(int64_t row) const { return validity.empty() || get_bit(validity.data(), offset + row); }
  int64_t count_nulls(int64_t start, int64_t count) const;

  /// Where a string or list starts.
  int64_t offset_at(int64_t row) const { return integer_at(offsets, row); }
  /// An unsigned integer of `shape.width` bytes.
  int64_t integer_at(const Buffer& buffer, int64_t row) const;
  /// The bytes of a valid row of a Binary or BinaryView array.
  Bytes bytes_at(int64_t row) const;

  Array slice(int64_t start, int64_t count) const;

  /// The bytes that some rows take up, validity aside.
  int64_t byte_size(int64_t start, int64_t count) const;
};

/// Calls `action(start, count, valid)` for each run of valid or of null rows.
template <class Action>
void for_each_validity_run(const Array& array, int64_t start, int64_t count, const Action& action) {
  for (const int64_t end = start + count; start < end;) {
    const int64_t run =
        array.validity.empty() ? end - start : bit_run_length(array.validity.data(), array.offset + start, end - start);
    action(start, run, array.is_valid(start));
    start += run;
  }
}

/// Calls `action` with a zero of the offset type that is `width` bytes wide.
template <class Action>
decltype(auto) with_offset_type(int32_t width, const Action& action) {
  return width == 4 ? action(int32_t{}) : action(int64_t{});
}

/// One view of a BinaryView array. Up to 12 bytes lie in the view itself, from `prefix` on.
struct BinaryView {
  static constexpr int32_t kMaxInline = 12;

  int32_t size;
  int32_t prefix;
  int32_t buffer;
  int32_t offset;
};

}  // namespace headrace
