#pragma once

#include <memory>
#include <string>

#include "headrace/base/byte_sink.h"
#include "headrace/format/shard_writer.h"

namespace headrace::ipc {

/// What all the files, or streams, of one schema share.
struct FileFrame {
  /// From a file or stream that has no batches.
  explicit FileFrame(Bytes empty_file);

  int64_t empty_bytes() const;

  /// Up to the first batch, which is then aligned.
  std::string head;
  /// A file's footer, up to where its batches are listed. Empty for a stream.
  std::string footer;
};

/// It takes the blocks of an `Encoder`.
std::unique_ptr<ShardWriter> start_file(const FileFrame& frame, ByteSink& sink);

}  // namespace headrace::ipc
