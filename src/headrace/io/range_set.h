#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "headrace/base/bytes.h"

namespace headrace::io {

/// Some of a file's bytes, as sorted ranges that do not overlap.
class RangeSet {
 public:
  RangeSet() = default;
  /// Leaves out ranges that are not in the file: reading one reports it, when more of its place is known.
  RangeSet(std::vector<ByteRange> ranges, int64_t file_size);

  /// Widened to multiples of `alignment`, but not past the file's end, and joined where they then touch.
  RangeSet aligned(int64_t alignment) const;

  std::span<const ByteRange> ranges() const { return ranges_; }
  int64_t file_size() const { return file_size_; }
  int64_t bytes() const { return bytes_; }
  /// From the first byte to the last.
  ByteRange hull() const;
  /// The range that holds this byte, or null.
  const ByteRange* find(int64_t offset) const;

 private:
  void append(ByteRange range, bool join_if_touching);

  std::vector<ByteRange> ranges_;
  int64_t bytes_ = 0;
  int64_t file_size_ = 0;
};

}  // namespace headrace::io
