#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "headrace/base/buffer_pool.h"
#include "headrace/column/batch.h"
#include "headrace/column/builder.h"

namespace headrace {

/// Regroups rows into the blocks of a file, and expands their encodings. Where a block ends, and every byte of one
/// that is copied, depend on the rows alone and not on how they arrived. For one thread at a time.
class BlockBuilder {
 public:
  struct Limits {
    int64_t rows = 0;
    /// In memory. A larger row makes a block alone.
    int64_t bytes = 0;
    /// A block also ends at each multiple of this many rows.
    int64_t shard_rows = INT64_MAX;
  };

  BlockBuilder(Schema schema, Limits limits);

  const Schema& schema() const { return *schema_; }

  /// Takes a struct array of rows, once `next` has used up the last. Throws, and takes nothing, unless the columns
  /// have the schema's types and nulls only where it allows them. With `may_borrow`, blocks may share their memory.
  void add(const Field& type, Array rows, bool may_borrow);
  /// The next full block. When there is none, the rows left over have been copied.
  std::optional<Batch> next();
  /// The rows left over.
  std::optional<Batch> flush();

 private:
  bool find_rows();
  void take_rows(int64_t count, bool is_whole_block);

  std::shared_ptr<const Schema> schema_;
  Limits limits_;
  BufferPool pool_;
  std::vector<ArrayBuilder> columns_;
  /// The rows that wait: first `plain_`, then `encoded_`.
  Array plain_;
  Array encoded_;
  bool may_borrow_ = false;
  int64_t block_rows_ = 0;
  int64_t block_bytes_ = 0;
  int64_t earlier_rows_ = 0;
};

/// The least that a row of this type counts against `Limits::bytes`.
int64_t least_row_bytes(const Field& field);

}  // namespace headrace
