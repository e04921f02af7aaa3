#include "headrace/format/parquet/hybrid_encoder.h"

#include <algorithm>
#include <array>
#include <bit>
#include <utility>

#include "headrace/base/byte_writing.h"
#include "headrace/column/bitmap.h"

namespace headrace::parquet {
namespace {

// Shorter runs would save a few bytes, and cost the reader a branch each.
constexpr int64_t kShortestRepeatedRun = 128;
// With the bits of an unfinished byte, they fit a word.
constexpr int kBitsPackedAtOnce = 56;

void append_run_header(GrowingBuffer& runs, uint64_t header) { write_varint(runs.extend(varint_size(header)), header); }

}  // namespace

HybridEncoder::HybridEncoder(uint32_t greatest, BufferPool& pool)
    : width_(static_cast<int>(std::bit_width(greatest))),
      values_in_word_(kBitsPackedAtOnce / std::max(width_, 1)),
      runs_(pool),
      packed_(pool) {
  for (int64_t i = 0; i < values_in_word_; ++i) ones_ |= uint64_t{1} << (i * width_);
}

void HybridEncoder::append(std::span<const uint32_t> values) {
  while (!values.empty()) {
    std::span part = values.first(std::min<size_t>(values.size(), kShortestRepeatedRun));
    values = values.subspan(part.size());
    if (std::ranges::equal(part.subspan(1), part.first(part.size() - 1))) {
      append(part[0], std::ssize(part));
      continue;
    }
    end_repeats();
    while (!part.empty()) {
      const int64_t count = std::min(std::ssize(part), values_in_word_);
      uint64_t word = 0;
      for (int64_t i = 0; i < count; ++i) word |= uint64_t{part[i]} << (i * width_);
      pack(word, count);
      part = part.subspan(count);
    }
  }
}

void HybridEncoder::append_bits(uint32_t base, const uint8_t* bits, int64_t start, int64_t count) {
  std::array<uint8_t, kShortestRepeatedRun> flags;
  std::array<uint32_t, kShortestRepeatedRun> values;
  for (int64_t done = 0; done < count; done += std::ssize(flags)) {
    const int64_t part = std::min(count - done, std::ssize(flags));
    bits_to_flags(bits, start + done, part, flags.data());
    for (int64_t i = 0; i < part; ++i) values[i] = base + flags[i];
    append(std::span(values).first(part));
  }
}

Buffer HybridEncoder::finish() {
  if (width_ == 0) return {};
  if (packed_count_ == 0) {
    if (repeats_ > 0) write_repeated();
  } else {
    end_repeats();
    while (packed_count_ % 8 != 0) pack(0, 1);
    write_packed();
  }
  return runs_.finish();
}

void HybridEncoder::end_repeats() {
  // Only the last packed run may be padded, so others take their last values from the repeats.
  int64_t unpacked = repeats_ < kShortestRepeatedRun ? repeats_ : -packed_count_ & 7;
  repeats_ -= unpacked;
  for (; unpacked > 0; unpacked -= values_in_word_) {
    const int64_t count = std::min(unpacked, values_in_word_);
    pack(ones_ * value_ & ~(UINT64_MAX << (count * width_)), count);
  }
  if (repeats_ == 0) return;
  write_packed();
  write_repeated();
}

void HybridEncoder::write_repeated() {
  append_run_header(runs_, 2 * std::exchange(repeats_, 0));
  store(runs_.extend(ceil_div(width_, 8)), value_);
}

void HybridEncoder::pack(uint64_t values, int64_t count) {
  const int64_t waiting = (packed_count_ * width_) & 7;
  const int64_t whole_bytes = (waiting + count * width_) >> 3;
  const uint64_t word = last_bits_ | values << waiting;
  packed_count_ += count;
  last_bits_ = word >> (8 * whole_bytes);
  store(packed_.extend(whole_bytes), word);
}

void HybridEncoder::write_packed() {
  if (packed_count_ == 0) return;
  append_run_header(runs_, 2 * (std::exchange(packed_count_, 0) / 8) + 1);
  runs_.append(packed_.data(), packed_.size());
  packed_.truncate(0);
}

}  // namespace headrace::parquet
