#pragma once

#include <functional>
#include <memory>

#include "headrace/dataset/records/record_file.h"

namespace headrace {

/// Some bytes of a file that can be split, which are on their way. A line belongs to where it starts. Thread-safe.
class LineSpan {
 public:
  /// How much is worth one request.
  static constexpr int64_t kBytes = 2 * kPortionBytes;

  /// What is fetched for a range.
  static ByteRange with_margins(ByteRange range, int64_t file_bytes);

  LineSpan(std::shared_ptr<const RecordFile> file, ByteRange range, NextUse next_use);

  /// The lines that start in a part of the range, however far they go.
  RecordRun read(ByteRange part) const;

 private:
  Buffer with_rest_of_line(Bytes begun, int64_t offset) const;
  /// Gives `take` the pieces of a line from `offset` on, and returns where it ends.
  int64_t read_line_on(int64_t line_offset, int64_t offset, const std::function<void(Bytes)>& take) const;

  std::shared_ptr<const RecordFile> file_;
  NextUse next_use_;
  ByteRange fetched_;
  std::shared_ptr<ByteSource> source_;
  bool is_in_page_cache_;
};

}  // namespace headrace
