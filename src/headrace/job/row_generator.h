#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "headrace/base/buffer_pool.h"
#include "headrace/column/batch.h"
#include "headrace/job/value_stream.h"

namespace headrace {

/// Makes the rows of a benchmark dataset. A value follows from the seed, its column's type and position, and its
/// row's number, so however the rows are cut into files and blocks they are the same. Thread-safe.
class RowGenerator {
 public:
  /// The fields are numbers, or fixed-size lists of them. Values are random bytes unless `skewed`.
  RowGenerator(Schema schema, uint64_t seed, bool skewed);

  Batch generate(int64_t first_row, int64_t rows);

 private:
  std::shared_ptr<const Schema> schema_;
  std::vector<ValueStream> streams_;
  BufferPool pool_;
};

}  // namespace headrace
