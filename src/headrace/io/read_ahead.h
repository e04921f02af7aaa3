#pragma once

#include <cstdint>
#include <optional>

#include "headrace/io/background_job.h"
#include "headrace/io/file_handle.h"
#include "headrace/io/range_set.h"

namespace headrace::io {

/// Brings a block's ranges, and no others, into the page cache before they are read. Thread-safe.
class ReadAhead {
 public:
  /// A block within the limit is asked for at once. A larger one is asked for a little ahead of each reader.
  ReadAhead(const FileHandle& file, RangeSet block, int64_t memory_limit);

  void will_read(ByteRange range) const;
  void before_reading(ByteRange range);

 private:
  void request(ByteRange range) const;

  const FileHandle& file_;
  RangeSet block_;
  std::optional<BackgroundJob> whole_block_;
};

}  // namespace headrace::io
