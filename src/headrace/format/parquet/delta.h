#pragma once

#include <cstdint>

#include "headrace/base/byte_cursor.h"

namespace headrace::parquet {

/// DELTA_BINARY_PACKED: the sizes of a block and its count of miniblocks, the count of values, and the first value.
/// Each block then has its smallest delta, a bit width for each miniblock, and the miniblocks: deltas less that
/// smallest, bit-packed. All arithmetic wraps.
class DeltaDecoder {
 public:
  explicit DeltaDecoder(Bytes bytes);

  /// T is an unsigned integer, which keeps each value's low bits.
  template <class T>
  void read(int64_t count, T* out);

  /// What follows the last value. Call it before reading any.
  Bytes rest() const;

 private:
  void start_miniblock();

  ByteCursor cursor_;
  int64_t miniblock_size_ = 0;
  int64_t miniblocks_ = 0;
  /// Values that have not been read, the first included.
  int64_t left_ = 0;
  bool is_first_ = true;
  uint64_t last_ = 0;
  uint64_t smallest_delta_ = 0;
  /// Of the current block's remaining miniblocks.
  Bytes widths_;
  // The current miniblock. Its bytes go on to the end of the input.
  Bytes packed_;
  int width_ = 0;
  int64_t position_ = 0;
};

}  // namespace headrace::parquet
