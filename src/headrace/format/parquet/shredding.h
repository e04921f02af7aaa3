#pragma once

#include <cstdint>
#include <string>

#include "headrace/base/buffer_pool.h"
#include "headrace/column/array.h"

namespace headrace::parquet {

/// A column as a data page holds it.
struct ShreddedColumn {
  /// The encoded repetition and definition levels.
  std::string levels;
  /// Values, and nulls at any depth.
  int64_t level_count = 0;
  /// The values that are not null, without gaps. Fixed-width ones are not copied unless there are nulls.
  Buffer values;
  int64_t value_count = 0;
};

/// For booleans, fixed-width values, and fixed-size lists of those to any depth.
ShreddedColumn shred(const Field& field, const Array& array, BufferPool& pool);

}  // namespace headrace::parquet
