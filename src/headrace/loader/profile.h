#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "headrace/dataset/dataset.h"

namespace headrace {

/// What a dataset's columns cost to read, measured on its first block.
struct Profile {
  static Profile measure(const Dataset& dataset, const std::optional<CacheSettings>& cache);

  /// The file that was measured. Empty if the dataset is.
  std::string file;
  int64_t block_rows = 1;
  std::vector<ColumnCost> columns;
  /// Sums over the columns. A row counts as at least a byte.
  double row_bytes = 1;
  int64_t cursor_bytes = 0;
  /// The greatest of any one column.
  ColumnCost heaviest;
  /// The share of a row in list columns, where skipping rows may cost as much as reading them.
  double list_bytes = 0;
  /// See ColumnCost::is_decoded_with_others.
  bool decodes_columns_together = false;
};

}  // namespace headrace
