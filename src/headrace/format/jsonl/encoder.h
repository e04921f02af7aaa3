#pragma once

#include "headrace/base/buffer_pool.h"
#include "headrace/column/batch.h"
#include "headrace/format/shard_writer.h"

namespace headrace::jsonl {

/// Writes each row as a line. Thread-safe.
class Encoder {
 public:
  /// Refuses a type that JSON cannot hold.
  explicit Encoder(const Schema& schema);

  /// Each piece is whole lines, and its size depends on the rows alone.
  EncodedBlock encode(const Batch& block);

 private:
  Field root_;
  BufferPool pool_;
};

}  // namespace headrace::jsonl
