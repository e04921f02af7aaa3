#include "headrace/column/bitmap.h"

#include <algorithm>
#include <array>
#include <bit>

namespace headrace {
namespace {

// The most bits that one 64-bit access covers at any bit offset.
constexpr int64_t kWordBits = 56;

uint64_t low_bits(int64_t count) { return (uint64_t{1} << count) - 1; }

// Touches no byte that holds none of the bits.
uint64_t load_word(const uint8_t* bits, int64_t start, int64_t count, int64_t remaining) {
  uint64_t word = 0;
  if (remaining >= 64) {
    word = load<uint64_t>(bits + (start >> 3));
  } else {
    std::memcpy(&word, bits + (start >> 3), ceil_div((start & 7) + count, 8));
  }
  return (word >> (start & 7)) & low_bits(count);
}

constexpr auto kFlagsOfByte = [] {
  std::array<uint64_t, 256> table{};
  for (uint64_t byte = 0; byte < table.size(); ++byte) {
    for (uint64_t bit = 0; bit < 8; ++bit) table[byte] |= (byte >> bit & 1) << (8 * bit);
  }
  return table;
}();

struct SetBits {
  std::array<uint32_t, 8> positions;
  uint32_t count;
};

constexpr auto kSetBitsOfByte = [] {
  std::array<SetBits, 256> table{};
  for (uint32_t byte = 0; byte < table.size(); ++byte) {
    for (uint32_t bit = 0; bit < 8; ++bit) {
      if ((byte >> bit & 1) != 0) table[byte].positions[table[byte].count++] = bit;
    }
  }
  return table;
}();

}  // namespace

int64_t count_set_bits(const uint8_t* bits, int64_t start, int64_t count) {
  int64_t total = 0;
  for (int64_t done = 0; done < count; done += kWordBits) {
    total += std::popcount(load_word(bits, start + done, std::min(kWordBits, count - done), count - done));
  }
  return total;
}

int64_t bit_run_length(const uint8_t* bits, int64_t start, int64_t limit) {
  const uint64_t flip = get_bit(bits, start) ? ~uint64_t{0} : 0;
  for (int64_t done = 0; done < limit; done += kWordBits) {
    const int64_t count = std::min(kWordBits, limit - done);
    const uint64_t different = (load_word(bits, start + done, count, limit - done) ^ flip) & low_bits(count);
    if (different != 0) return done + std::countr_zero(different);
  }
  return limit;
}

void bits_to_flags(const uint8_t* bits, int64_t start, int64_t count, uint8_t* flags) {
  const int64_t end = start + count;
  for (; start < end && (start & 7) != 0; ++start) *flags++ = static_cast<uint8_t>(get_bit(bits, start));
  for (; start + 8 <= end; start += 8, flags += 8) store(flags, kFlagsOfByte[bits[start >> 3]]);
  for (; start < end; ++start) *flags++ = static_cast<uint8_t>(get_bit(bits, start));
}

int64_t find_bits(const uint8_t* bits, int64_t start, int64_t count, bool value, uint32_t* positions) {
  uint32_t* out = positions;
  for (int64_t done = 0; done < count; done += kWordBits) {
    const int64_t size = std::min(kWordBits, count - done);
    uint64_t word = load_word(bits, start + done, size, count - done) ^ (value ? 0 : low_bits(size));
    for (auto first = static_cast<uint32_t>(done); word != 0; word >>= 8, first += 8) {
      const SetBits set = kSetBitsOfByte[word & 0xff];
      for (size_t i = 0; i < set.positions.size(); ++i) out[i] = first + set.positions[i];
      out += set.count;
    }
  }
  return out - positions;
}

template <class WordAt>
void BitmapBuilder::append_words(int64_t count, const WordAt& word_at) {
  if (count == 0) return;
  bytes_.extend(ceil_div(length_ + count, 8) - bytes_.size());
  uint8_t* out = bytes_.data() + (length_ >> 3);
  const int64_t shift = length_ & 7;
  uint64_t carry = shift == 0 ? 0 : *out & low_bits(shift);
  for (int64_t done = 0; done < count; done += kWordBits, out += kWordBits / 8) {
    const uint64_t word = carry | word_at(done, std::min(kWordBits, count - done)) << shift;
    store(out, word);
    carry = word >> kWordBits;
  }
  length_ += count;
}

void BitmapBuilder::append(const uint8_t* bits, int64_t start, int64_t count) {
  append_words(count, [=](int64_t done, int64_t size) { return load_word(bits, start + done, size, count - done); });
}

void BitmapBuilder::append_run(bool value, int64_t count) {
  append_words(count, [=](int64_t /*done*/, int64_t size) { return value ? low_bits(size) : 0; });
}

void BitmapBuilder::append_flags(const uint8_t* flags, int64_t count) {
  append_words(count, [=](int64_t done, int64_t size) {
    uint64_t word = 0;
    int64_t bit = 0;
    // The multiplication moves byte i's low bit to bit 56 + i.
    for (; bit + 8 <= size; bit += 8) word |= (load<uint64_t>(flags + done + bit) * 0x0102040810204080) >> 56 << bit;
    for (; bit < size; ++bit) word |= uint64_t{flags[done + bit]} << bit;
    return word;
  });
}

void BitmapBuilder::gather(const uint8_t* bits, int64_t start, std::span<const uint32_t> indices) {
  append_words(std::ssize(indices), [=](int64_t done, int64_t size) {
    uint64_t word = 0;
    for (int64_t bit = 0; bit < size; ++bit) {
      word |= static_cast<uint64_t>(get_bit(bits, start + indices[done + bit])) << bit;
    }
    return word;
  });
}

void BitmapBuilder::truncate(int64_t length) {
  length_ = length;
  bytes_.truncate(ceil_div(length, 8));
}

Buffer BitmapBuilder::finish() {
  length_ = 0;
  return bytes_.finish();
}

}  // namespace headrace
