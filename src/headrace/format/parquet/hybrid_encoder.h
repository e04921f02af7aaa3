#pragma once

#include <cstdint>
#include <span>

#include "headrace/base/growing_buffer.h"

namespace headrace::parquet {

/// Encodes levels or dictionary indices as the runs that HybridDecoder describes.
/// Values that are all the same make one repeated run, which a reader checks in constant time.
class HybridEncoder {
 public:
  HybridEncoder(uint32_t greatest, BufferPool& pool);

  int width() const { return width_; }

  void append(uint32_t value, int64_t count) {
    if (count == 0) return;
    if (value != value_) end_repeats();
    value_ = value;
    repeats_ += count;
  }
  void append(std::span<const uint32_t> values);
  /// Appends `base` plus each bit of a bitmap.
  void append_bits(uint32_t base, const uint8_t* bits, int64_t start, int64_t count);

  /// Nothing if the width is 0.
  Buffer finish();

 private:
  void end_repeats();
  void write_repeated();
  /// Packs `count` values that lie side by side in at most 56 bits.
  void pack(uint64_t values, int64_t count);
  void write_packed();

  int width_;
  /// As many values as `pack` takes, all 1.
  uint64_t ones_ = 0;
  int64_t values_in_word_;
  GrowingBuffer runs_;
  /// The last values, which may yet repeat further.
  uint32_t value_ = 0;
  int64_t repeats_ = 0;
  /// The values before those, which will make a packed run: whole bytes, and the bits of the next.
  GrowingBuffer packed_;
  uint64_t last_bits_ = 0;
  int64_t packed_count_ = 0;
};

}  // namespace headrace::parquet
