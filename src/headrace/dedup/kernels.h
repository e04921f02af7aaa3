#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

#include "headrace/base/bytes.h"

// The vector loops of signing. Every target gives the same results.
namespace headrace::dedup {

/// Bytes past the end of their output, and of normalised text, that the kernels may touch.
inline constexpr size_t kKernelSlack = 128;
/// `take_minima` takes a multiple of this many hash functions.
inline constexpr size_t kLaneMultiple = 16;

/// A set of ASCII characters: bit `c >> 4` of entry `c & 15`.
struct AsciiSet {
  std::array<uint8_t, 16> bits{};

  void add(uint8_t character) { bits[character & 15] |= 1U << (character >> 4); }
  bool has(uint8_t character) const { return ((bits[character & 15] >> (character >> 4)) & 1) != 0; }
};

struct AsciiRules {
  /// Those that need no look at their neighbours.
  AsciiSet plain;
  AsciiSet in_words;
  AsciiSet symbols;
  /// What is added to a capital.
  uint8_t case_offset = 0;
};

struct PlainRun {
  size_t size;
  /// It may be set by a symbol just after the run.
  bool has_symbol;
};

/// Normalises the plain characters that start `text`, byte for byte. Those outside words become zeros.
PlainRun normalize_plain(Bytes text, const AsciiRules& rules, uint8_t* out);

/// Hashes each run of bytes that are not zero, and returns how many there are. kKernelSlack zeros follow the text.
size_t hash_words(Bytes normalized, uint64_t* hashes);

/// Replaces each word by a hash of the shingle that it starts, which has a word for each of the odd `weights`.
void hash_shingles(std::span<uint64_t> words, std::span<const uint32_t> weights);

/// For each multiplier, the least of its products with the shingles: with their low halves for the even ones, and
/// their high halves for the odd. A band thus depends on all 64 bits, where 32 would collide in a large corpus.
void take_minima(std::span<const uint64_t> shingles, std::span<const uint32_t> multipliers, uint32_t* minima);

/// Gives each minimum a byte that depends on all its bits.
void shorten_minima(std::span<const uint32_t> minima, uint8_t* sketch);

int count_equal_bytes(const uint8_t* left, const uint8_t* right, size_t size);

/// A full product, folded. Neither factor may be small.
inline uint64_t multiply_and_fold(uint64_t left, uint64_t right) {
  const __uint128_t product = static_cast<__uint128_t>(left) * right;
  return static_cast<uint64_t>(product) ^ static_cast<uint64_t>(product >> 64);
}

}  // namespace headrace::dedup
