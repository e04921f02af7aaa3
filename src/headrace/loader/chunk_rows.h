#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "headrace/loader/chunk.h"

namespace headrace {

/// A chunk's rows, in the order of delivery, for assemblies to draw on once its job is done. Thread-safe.
class ChunkRows {
 public:
  virtual ~ChunkRows() = default;
  /// Nobody else uses these rows, so the builder may share them.
  virtual void append(size_t column, Rows rows, ArrayBuilder& into) const = 0;
  /// It may be an estimate.
  virtual int64_t byte_size(size_t column, Rows rows) const = 0;
};

/// Rows that lie in the order of delivery, in an array for each column.
std::shared_ptr<const ChunkRows> decoded_rows(std::shared_ptr<const std::vector<Array>> arrays);

struct ChunkWork {
  /// Makes the rows ready.
  std::unique_ptr<Work> work;
  std::shared_ptr<const ChunkRows> rows;
  /// All that the work decodes.
  std::shared_ptr<const std::vector<Array>> arrays;
};

/// A chunk that is not shuffled, with a task for each group of columns.
ChunkWork decode_in_order(const LoaderContext& context, Chunk chunk);
/// A shuffled window that is never decoded as a whole: each row is copied once, from its block to its batch.
ChunkWork pick_from_blocks(const LoaderContext& context, Chunk chunk);

}  // namespace headrace
