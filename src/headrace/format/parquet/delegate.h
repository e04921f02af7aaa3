#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "headrace/base/byte_source.h"
#include "headrace/column/array.h"

namespace headrace::parquet {

/// Another library's reader, for the column types that ours leaves out. Thread-safe.
/// It is given `metadata`, a Parquet file with no data whose footer lists at most one row group, so it never parses
/// more of a large footer than that. It reads data through our source.
class Delegate {
 public:
  /// Gives a column's next rows, or nothing at its end.
  using Reader = std::function<std::optional<Array>()>;

  virtual ~Delegate() = default;

  /// A field for each column of the table.
  virtual std::vector<Field> read_fields(const std::string& metadata) const = 0;

  /// Reads the column made of `leaves`, about `batch_rows` at a time.
  virtual Reader open(const std::string& metadata, const std::vector<size_t>& leaves, int64_t batch_rows,
                      ByteSource& source) const = 0;
};

}  // namespace headrace::parquet
