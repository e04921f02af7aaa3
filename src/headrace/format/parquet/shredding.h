#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "headrace/base/buffer_pool.h"
#include "headrace/column/array.h"
#include "headrace/format/parquet/metadata.h"

namespace headrace::parquet {

/// The way from a column of the table down to one of the file's.
struct LeafPath {
  /// What `shred` needs of each type on the way, the leaf's included.
  struct Step {
    bool nullable = false;
    bool is_list = false;
    /// The child to go on to.
    size_t child = 0;
  };

  size_t column = 0;
  std::vector<Step> steps;
  Field leaf;
  Physical physical = Physical::Boolean;
  /// Bytes in a value of a FixedByteArray.
  int64_t type_length = 0;
  /// As the footer has them.
  std::vector<std::string> names;
};

/// Rows of a leaf, as a data page holds them.
struct ShreddedRows {
  /// The encoded repetition and definition levels. Values that were copied lie just after them.
  Buffer levels;
  /// Values, and nulls at any depth.
  int64_t level_count = 0;
  /// Those that are not null, as in PLAIN, but fixed-width ones as they lie in memory. Those are copied only if there
  /// are gaps between them.
  Buffer values;
  int64_t value_count = 0;
};

/// The array is rows of the path's column.
ShreddedRows shred(const LeafPath& path, const Array& array, BufferPool& pool);

}  // namespace headrace::parquet
