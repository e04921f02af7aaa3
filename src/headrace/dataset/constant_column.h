#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "headrace/dataset/partitions.h"
#include "headrace/format/format.h"

namespace headrace {

/// A column that has one value throughout a file, and takes no bytes of it.
class ConstantColumn {
 public:
  /// Nulls.
  explicit ConstantColumn(const Field& field);
  /// The field is a 32-bit integer or a string.
  ConstantColumn(const Field& field, const Partition& partition);

  /// This must outlive the cursor.
  std::unique_ptr<Cursor> open() const;
  int64_t bytes_per_row() const { return bytes_per_row_; }

 private:
  /// As it lies in an array. Nothing for a null.
  std::optional<std::string> value_;
  int64_t bytes_per_row_;
};

}  // namespace headrace
