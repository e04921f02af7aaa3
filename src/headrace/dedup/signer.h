#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "headrace/dedup/normalizer.h"
#include "headrace/dedup/settings.h"

namespace headrace::dedup {

struct Signature {
  /// One for each band. Texts that share one are candidates.
  std::span<const uint64_t> keys;
  /// A byte of each hash, from which the similarity of candidates is estimated.
  Bytes sketch;
};

/// Gives any text a signature, however short. For one thread at a time.
class Signer {
 public:
  /// In a text with fewer words, one symbol may carry the meaning.
  static constexpr size_t kShortTextWords = 32;

  explicit Signer(const SignatureSettings& settings);

  /// Valid until the next call.
  Signature sign(Bytes text);

 private:
  /// At least one hash: a text without words is its own.
  std::span<uint64_t> words_of(Bytes text);
  std::span<uint64_t> split(Bytes normalized);
  std::span<const uint64_t> shingles_of(std::span<uint64_t> words) const;
  void sign_whole(Bytes bytes);
  void sign_shingles(std::span<const uint64_t> shingles);

  SignatureSettings settings_;
  Normalizer normalizer_;
  /// For short texts, where that differs.
  std::optional<Normalizer> keeping_symbols_;
  /// One for each word of a shingle.
  std::vector<uint32_t> weights_;
  /// One for each hash function.
  std::vector<uint32_t> multipliers_;
  std::vector<uint64_t> words_;
  std::vector<uint32_t> minima_;
  std::vector<uint64_t> keys_;
  std::vector<uint8_t> sketch_;
};

/// The Jaccard similarity that so many equal bytes of two sketches suggest, allowing for those equal by chance.
double estimate_similarity(int equal_bytes, int sketch_bytes);

}  // namespace headrace::dedup
