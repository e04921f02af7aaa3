#pragma once

#include <algorithm>
#include <cstdint>

#include "headrace/base/byte_cursor.h"

namespace headrace::parquet {

/// The RLE and bit-packing hybrid, which holds levels, dictionary indices and booleans.
///
/// Each run starts with a varint. If its low bit is 0, the rest counts the repeats of one value, which follows in whole
/// bytes. If it is 1, the rest counts the groups of eight bit-packed values that follow.
class HybridDecoder {
 public:
  HybridDecoder() = default;
  HybridDecoder(Bytes bytes, int width);

  int width() const { return width_; }

  /// `out` has kKernelSlack values to spare.
  void read(int64_t count, uint32_t* out);
  /// For widths up to 8.
  void read(int64_t count, uint8_t* out);
  void skip(int64_t count);

  /// Skips `count` values if they all equal `value` in one run, as the levels of a page without nulls do.
  bool skip_repeats_of(uint32_t value, int64_t count);
  /// Skips `count` values and returns them, if they lie packed in one run and are a byte each.
  const uint8_t* take_bytes(int64_t count);

  struct Ascent {
    int64_t first = 0;
    int64_t count = 0;
  };
  /// Skips up to `limit` values for as long as it is quick to see that they count up by one.
  Ascent skip_ascent(int64_t limit);

 private:
  void start_run();

  /// Calls `repeated(done, count)` or `packed(done, count)` for each run's part in the next `count` values.
  template <class Repeated, class Packed>
  void for_each_run(int64_t count, const Repeated& repeated, const Packed& packed) {
    for (int64_t done = 0; done < count;) {
      if (position_ == length_) start_run();
      const int64_t part = std::min(count - done, length_ - position_);
      if (packed_.empty()) {
        repeated(done, part);
      } else {
        packed(done, part);
      }
      position_ += part;
      done += part;
    }
  }

  ByteCursor cursor_;
  int width_ = 0;
  // The current run. A packed run's bytes go on to the end of the input.
  Bytes packed_;
  uint32_t value_ = 0;
  int64_t length_ = 0;
  int64_t position_ = 0;
};

}  // namespace headrace::parquet
