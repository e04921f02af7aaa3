#pragma once

#include <memory>
#include <optional>
#include <string>

#include "headrace/base/buffer_pool.h"
#include "headrace/base/byte_sink.h"
#include "headrace/column/batch.h"
#include "headrace/format/shard_writer.h"

namespace headrace::tokens {

/// Writes a column of lists of integers, each a document of one sequence. Thread-safe.
class MegatronEncoder {
 public:
  /// `dtype` is "uint16" or "int32". By default it is the first if the column's type is within it.
  MegatronEncoder(const Schema& schema, const std::optional<std::string>& dtype);

  /// An id that the type cannot hold is an error. The result may be the batch's own memory.
  EncodedBlock encode(const Batch& batch);
  /// Its sizes are those of `data`. The index is written at the end.
  std::unique_ptr<ShardWriter> start(ByteSink& data, ByteSink& index) const;

 private:
  Buffer convert(const Array& numbers, int64_t start, int64_t count);

  Field column_;
  Field stored_;
  BufferPool pool_;
};

}  // namespace headrace::tokens
