#pragma once

#include <string>
#include <vector>

#include "headrace/base/buffer_pool.h"
#include "headrace/column/batch.h"
#include "headrace/format/parquet/file_writer.h"
#include "headrace/format/shard_writer.h"

namespace headrace::parquet {

/// Whether every column holds booleans, numbers, times or fixed-size bytes, or fixed-size lists of them.
bool can_align(const Schema& schema);

/// Encodes row groups of standard Parquet whose pages hold the values as they lie in memory. Thread-safe.
class AlignedEncoder {
 public:
  /// `frame` is the footer of a file with this schema. Without dictionaries, every small integer takes four bytes.
  AlignedEncoder(const Schema& schema, const FooterFrame& frame, bool uses_dictionaries);

  /// The block may share the batch's memory.
  EncodedBlock encode(const Batch& batch);

 private:
  struct Column {
    Field field;
    Physical physical = Physical::Boolean;
    /// The names from the column down to its leaf.
    std::vector<std::string> path;
  };
  struct Chunk;

  Chunk encode_chunk(const Column& column, const Array& array);
  Buffer identity_dictionary(const Field& leaf);
  static std::string describe(const std::vector<Chunk>& chunks, int64_t rows);

  std::vector<Column> columns_;
  bool uses_dictionaries_;
  BufferPool pool_;
};

}  // namespace headrace::parquet
