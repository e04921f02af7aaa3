#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "headrace/column/array.h"
#include "headrace/column/running_sum.h"

namespace headrace {

/// A checksum of a column's values, in order. It reads every byte of them, and depends on neither batch boundaries
/// nor layout, so it both stands in for a training step and shows that two readers gave the same data.
class ColumnDigest {
 public:
  /// Every call takes the same type, apart from its encodings and offset widths.
  void update(const Field& field, const Array& array, int64_t start, int64_t count);
  /// Adds raw bytes, as if they were fixed-width values.
  void update(Bytes bytes) { values_.update(bytes); }

  uint64_t value() const;
  /// The bytes of values read so far, offsets and validity aside.
  int64_t bytes() const;

 private:
  void add_valid_rows(const Field& field, const Array& array, int64_t start, int64_t count);
  /// These two take strings and narrow values, and avoid a step for each run or row.
  void add_scattered(const Array& array, int64_t start, int64_t count);
  void add_rows_at(const Array& array, std::span<const uint32_t> rows);
  void add_sizes(const Array& array, int64_t start, int64_t count);
  void add_union(const Field& field, const Array& array, int64_t start, int64_t count);

  int64_t rows_ = 0;
  RunningSum values_;
  RunningSum sizes_;
  RunningSum null_rows_;
  std::vector<ColumnDigest> children_;
};

}  // namespace headrace
