#include "headrace/format/parquet/hybrid.h"

#include <array>

#include "headrace/column/bitmap.h"
#include "headrace/format/parquet/counting_indices.h"
#include "headrace/format/parquet/kernels.h"

namespace headrace::parquet {

HybridDecoder::HybridDecoder(Bytes bytes, int width) : cursor_(bytes), width_(width) {
  if (width > 32) corrupt("its values are said to be ", width, " bits wide");
}

void HybridDecoder::start_run() {
  position_ = 0;
  for (length_ = 0; length_ == 0;) {
    const uint64_t header = cursor_.varint();
    const auto count = static_cast<int64_t>(std::min<uint64_t>(header >> 1, INT32_MAX));
    value_ = 0;
    packed_ = {};
    if ((header & 1) == 0) {
      length_ = count;
      const Bytes bytes = cursor_.take((width_ + 7) / 8);
      for (size_t i = 0; i < bytes.size(); ++i) value_ |= uint32_t{bytes[i]} << (8 * i);
    } else if (count * width_ <= cursor_.remaining()) {
      length_ = 8 * count;
      if (width_ > 0) packed_ = cursor_.rest();
      cursor_.take(count * width_);
    } else {
      // Some writers leave out the padding of the last group.
      length_ = 8 * cursor_.remaining() / width_;
      packed_ = cursor_.take(cursor_.remaining());
    }
  }
}

void HybridDecoder::read(int64_t count, uint32_t* out) {
  for_each_run(
      count, [&](int64_t done, int64_t part) { std::fill_n(out + done, part, value_); },
      [&](int64_t done, int64_t part) { unpack_bits(packed_, width_, position_, part, out + done); });
}

void HybridDecoder::read(int64_t count, uint8_t* out) {
  const auto unpack = [&](int64_t done, int64_t part) {
    if (width_ == 1) {
      bits_to_flags(packed_.data(), position_, part, out + done);
      return;
    }
    if (width_ == 8) {
      copy_bytes(out + done, &packed_[position_], part);
      return;
    }
    constexpr int64_t kAtOnce = 512;
    std::array<uint32_t, kAtOnce + kKernelSlack> wide;
    for (int64_t at = 0; at < part; at += kAtOnce) {
      const int64_t size = std::min(kAtOnce, part - at);
      unpack_bits(packed_, width_, position_ + at, size, wide.data());
      narrow(reinterpret_cast<const uint8_t*>(wide.data()), size, 1, out + done + at);
    }
  };
  for_each_run(
      count, [&](int64_t done, int64_t part) { std::memset(out + done, static_cast<int>(value_), part); }, unpack);
}

void HybridDecoder::skip(int64_t count) {
  const auto ignore = [](int64_t /*done*/, int64_t /*part*/) {};
  for_each_run(count, ignore, ignore);
}

bool HybridDecoder::skip_repeats_of(uint32_t value, int64_t count) {
  if (position_ == length_) start_run();
  if (length_ - position_ < count) return false;
  // Some writers pack their levels even when all are the same.
  const bool repeats = packed_.empty() ? value_ == value
                                       : width_ == 1 && get_bit(packed_.data(), position_) == (value == 1) &&
                                             bit_run_length(packed_.data(), position_, count) == count;
  if (repeats) position_ += count;
  return repeats;
}

const uint8_t* HybridDecoder::take_bytes(int64_t count) {
  if (position_ == length_) start_run();
  if (width_ != 8 || packed_.empty() || length_ - position_ < count) return nullptr;
  position_ += count;
  return &packed_[position_ - count];
}

HybridDecoder::Ascent HybridDecoder::skip_ascent(int64_t limit) {
  Ascent ascent;
  while (limit - ascent.count >= 8) {
    if (position_ == length_) start_run();
    const int64_t groups = std::min(limit - ascent.count, length_ - position_) / 8;
    if (packed_.empty() || position_ % 8 != 0 || groups == 0) break;
    if (ascent.count == 0) ascent.first = static_cast<int64_t>(unpack_one(packed_, width_, position_));
    const int64_t next = ascent.first + ascent.count;
    const Bytes run = packed_.subspan(position_ / 8 * width_, groups * width_);
    if (next % 8 != 0 || !counts_up_from(static_cast<uint32_t>(next), run, width_)) break;
    position_ += 8 * groups;
    ascent.count += 8 * groups;
  }
  return ascent;
}

}  // namespace headrace::parquet
