#pragma once

#include <vector>

#include "headrace/base/buffer_pool.h"
#include "headrace/column/batch.h"
#include "headrace/format/parquet/chunk_encoder.h"
#include "headrace/format/parquet/file_writer.h"
#include "headrace/format/shard_writer.h"

namespace headrace::parquet {

/// Whether every column holds booleans, numbers, times or fixed-size bytes, or fixed-size lists of them.
bool can_align(const Schema& schema);

/// Encodes the row groups of the tuned layout. Thread-safe.
class Encoder {
 public:
  /// `frame` is the footer of a file with this schema.
  Encoder(const Schema& schema, const FooterFrame& frame, const ChunkSettings& settings);

  /// The block may share the batch's memory.
  EncodedBlock encode(const Batch& batch);

 private:
  std::vector<LeafPath> leaves_;
  ChunkSettings settings_;
  BufferPool pool_;
};

}  // namespace headrace::parquet
