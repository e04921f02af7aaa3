#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "headrace/column/array.h"
#include "headrace/column/schema.h"

namespace headrace {

/// A range of rows of some columns. Small batches are cut from one set of arrays, so cutting costs nothing.
struct Batch {
  std::shared_ptr<const Schema> schema;
  std::shared_ptr<const std::vector<Array>> arrays;
  int64_t first_row = 0;
  int64_t rows = 0;
  /// The rows after these are padding.
  int64_t real_rows = 0;
  /// The name of the stream that all the rows come from, if it has one.
  std::shared_ptr<const std::string> stream;

  Array column(size_t index) const { return (*arrays)[index].slice(first_row, rows); }
};

}  // namespace headrace
