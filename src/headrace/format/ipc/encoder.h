#pragma once

#include <utility>

#include "headrace/base/buffer_pool.h"
#include "headrace/codec/codec.h"
#include "headrace/column/batch.h"
#include "headrace/format/shard_writer.h"

namespace headrace::ipc {

/// Encodes record batch messages. A slice gives the same bytes as a copy of it. Thread-safe.
class Encoder {
 public:
  /// The codec is None, Lz4Frame or Zstd.
  Encoder(Schema schema, Codec codec) : schema_(std::move(schema)), codec_(codec) {}

  /// The batch has no encodings. The block may share its memory.
  EncodedBlock encode(const Batch& batch);

 private:
  Schema schema_;
  Codec codec_;
  BufferPool pool_;
};

}  // namespace headrace::ipc
