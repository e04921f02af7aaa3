#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "headrace/base/buffer_pool.h"
#include "headrace/base/byte_sink.h"
#include "headrace/column/batch.h"
#include "headrace/format/shard_writer.h"

namespace headrace::webdataset {

/// Writes a sample for each row, with a member for each value that is not null. Every name is relative, stays below the
/// folder that it might be extracted in, and reads back as the same key and column.
class Encoder {
 public:
  /// Refuses a column that cannot be an extension.
  explicit Encoder(Schema schema);
  Encoder(const Encoder&) = delete;
  Encoder& operator=(const Encoder&) = delete;

  /// Thread-safe.
  EncodedBlock encode(const Batch& block);
  /// Rows without a key are numbered as they are appended, across files. The encoder outlives the writer.
  std::unique_ptr<ShardWriter> start(ByteSink& sink);

 private:
  struct Member {
    std::string extension;
    const Field* field = nullptr;
    /// The column, and the fields within it.
    std::vector<size_t> path;
  };
  class Values;

  void add_members(const Field& field, const std::string& extension, const std::vector<size_t>& path);

  Schema schema_;
  std::optional<Member> key_;
  std::vector<Member> members_;
  BufferPool pool_;
  int64_t numbered_rows_ = 0;
};

}  // namespace headrace::webdataset
