#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "headrace/column/array.h"
#include "headrace/format/csv/dialect.h"

namespace headrace::csv {

struct Misfit {
  size_t record = 0;
  size_t fields = 0;
};

struct SplitRecords {
  /// Of the type string, without quotes. A field that is empty and not quoted is null.
  std::vector<Array> columns;
  /// The records that have another number of fields, and so no row.
  std::vector<Misfit> misfits;
};

/// The seam to the library that cuts records into fields. Thread-safe.
class Splitter {
 public:
  virtual ~Splitter() = default;
  /// `text` is checked records, end to end. `wanted` is not empty, and has each field at most once.
  virtual SplitRecords split(Bytes text, Dialect dialect, size_t fields, const std::vector<size_t>& wanted) const = 0;
};

}  // namespace headrace::csv
