#pragma once

#include <cstdint>
#include <mutex>
#include <span>
#include <vector>

#include "headrace/column/batch.h"
#include "headrace/column/digest.h"
#include "headrace/exec/thread_team.h"

namespace headrace {

/// An order-sensitive checksum of a table's values, and of raw bytes. Thread-safe.
class TableDigest {
 public:
  /// A team shares out the columns, which does not change the value.
  void add(const Batch& batch, ThreadTeam* team = nullptr);
  /// The C interface passes a table as a struct. Any other array is one column.
  void add(const Field& field, const Array& array);
  void add(Bytes bytes);

  uint64_t value() const;
  int64_t rows() const;
  int64_t bytes() const;

 private:
  void add_rows(std::span<const Field> fields, std::span<const Array> arrays, int64_t start, int64_t count,
                ThreadTeam* team = nullptr);

  mutable std::mutex mutex_;
  std::vector<ColumnDigest> columns_;
  ColumnDigest raw_;
  int64_t rows_ = 0;
};

}  // namespace headrace
