#pragma once

#include <cstdint>

#include "headrace/column/array.h"

namespace headrace {

/// What some rows cover: the bytes of a Binary array, or rows of the children of a list, struct or sparse union.
inline ByteRange inner_range(const Array& array, int64_t start, int64_t count) {
  if (array.shape.layout == Layout::Binary || array.shape.layout == Layout::List) {
    const int64_t first = array.offset_at(start);
    return {first, array.offset_at(start + count) - first};
  }
  const int64_t stride = array.shape.layout == Layout::FixedList ? array.shape.width : 1;
  return {(array.offset + start) * stride, count * stride};
}

}  // namespace headrace
