#pragma once

#include <memory>

#include "headrace/base/buffer_pool.h"
#include "headrace/base/byte_sink.h"
#include "headrace/codec/codec.h"
#include "headrace/format/shard_writer.h"

namespace headrace {

/// Writes files that are records end to end, plain or compressed as a whole. Each piece of a block is a gzip member or
/// zstd frame of its own, so blocks are compressed in parallel. Thread-safe.
class RecordFiles {
 public:
  /// The codec is None, Gzip or Zstd.
  RecordFiles(Codec codec, int level);

  int64_t empty_bytes() const { return empty_file_.size(); }
  EncodedBlock compress(EncodedBlock block);
  /// It takes the blocks that `compress` gives.
  std::unique_ptr<ShardWriter> start(ByteSink& sink) const;

 private:
  Codec codec_;
  int level_;
  BufferPool pool_;
  Buffer empty_file_;
};

}  // namespace headrace
