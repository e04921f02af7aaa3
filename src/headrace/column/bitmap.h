#pragma once

#include <cstdint>

#include "headrace/base/growing_buffer.h"

// Bitmaps are Arrow's: bit i is bit i % 8 of byte i / 8. "Flags" are the same truth values, a byte each.
namespace headrace {

inline bool get_bit(const uint8_t* bits, int64_t index) { return ((bits[index >> 3] >> (index & 7)) & 1) != 0; }

int64_t count_set_bits(const uint8_t* bits, int64_t start, int64_t count);

/// How many bits from `start` equal the first, at most `limit`.
int64_t bit_run_length(const uint8_t* bits, int64_t start, int64_t limit);

/// Writes 0 or 1 for each bit.
void bits_to_flags(const uint8_t* bits, int64_t start, int64_t count, uint8_t* flags);

/// Positions past the last that find_bits may overwrite.
inline constexpr int64_t kFoundBitsSlack = 8;

/// Writes the positions, counted from `start`, of the bits that equal `value`, and returns how many there are.
int64_t find_bits(const uint8_t* bits, int64_t start, int64_t count, bool value, uint32_t* positions);

class BitmapBuilder {
 public:
  explicit BitmapBuilder(BufferPool& pool) : bytes_(pool) {}

  int64_t length() const { return length_; }
  const uint8_t* data() const { return bytes_.data(); }

  void append(const uint8_t* bits, int64_t start, int64_t count);
  void append_run(bool value, int64_t count);
  /// Each flag is 0 or 1.
  void append_flags(const uint8_t* flags, int64_t count);
  /// Appends the bits at `start + index`.
  void gather(const uint8_t* bits, int64_t start, std::span<const uint32_t> indices);
  void truncate(int64_t length);

  Buffer finish();

 private:
  /// Appends `count` bits, which `word_at(done, count)` gives a word at a time.
  template <class WordAt>
  void append_words(int64_t count, const WordAt& word_at);

  GrowingBuffer bytes_;
  int64_t length_ = 0;
};

}  // namespace headrace
