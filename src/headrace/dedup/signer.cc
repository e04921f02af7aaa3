#include "headrace/dedup/signer.h"

#include <algorithm>

#include "headrace/base/hash.h"
#include "headrace/base/random.h"
#include "headrace/dedup/entries.h"

namespace headrace::dedup {
namespace {

constexpr uint64_t kSeed = 0x9e3779b97f4a7c15;
constexpr uint64_t kMixer = 0xd6e8feb86659fd93;

Folds for_long_texts(Folds folds) {
  folds.symbols |= folds.punctuation;
  return folds;
}

/// A short text with a symbol may be code or mathematics, where "!=" is not "=".
Folds for_short_texts_with_symbols(Folds folds) {
  folds.punctuation = false;
  return folds;
}

uint64_t band_key(std::span<const uint32_t> minima) {
  uint64_t key = kSeed;
  size_t at = 0;
  for (; at + 1 < minima.size(); at += 2) {
    key = multiply_and_fold(key ^ (minima[at] | uint64_t{minima[at + 1]} << 32), kMixer);
  }
  return at < minima.size() ? multiply_and_fold(key ^ minima[at], kMixer) : key;
}

}  // namespace

Signer::Signer(const SignatureSettings& settings)
    : settings_(settings),
      normalizer_(for_long_texts(settings.folds)),
      weights_(settings.ngram),
      multipliers_(round_up(settings.sketch_bytes(), kLaneMultiple)),
      minima_(multipliers_.size()),
      keys_(settings.band_count()),
      sketch_(multipliers_.size()) {
  if (settings.folds.punctuation && !settings.folds.symbols) {
    keeping_symbols_.emplace(for_short_texts_with_symbols(settings.folds));
  }
  Random random{kSeed};
  const auto odd_number = [&random] { return static_cast<uint32_t>(random.next()) | 1; };
  std::ranges::generate(weights_, odd_number);
  std::ranges::generate(multipliers_, odd_number);
}

Signature Signer::sign(Bytes text) {
  if (!settings_.is_exact) {
    sign_shingles(shingles_of(words_of(text)));
  } else if (settings_.folds.any()) {
    sign_whole(bytes_of(words_of(text)));
  } else {
    sign_whole(text);
  }
  return {keys_, Bytes(sketch_).first(settings_.sketch_bytes())};
}

std::span<uint64_t> Signer::words_of(Bytes text) {
  const Normalizer::Result normalized = normalizer_.normalize(text);
  std::span<uint64_t> words = split(normalized.text);
  if (words.size() < kShortTextWords && normalized.has_symbol && keeping_symbols_) {
    words = split(keeping_symbols_->normalize(text).text);
  }
  if (!words.empty()) return words;
  words_[0] = hash_bytes(text);
  return {words_.data(), 1};
}

std::span<uint64_t> Signer::split(Bytes normalized) {
  const size_t most_words = (normalized.size() + 1) / 2 + kKernelSlack / sizeof(uint64_t);
  if (words_.size() < most_words) words_.resize(most_words);
  return {words_.data(), hash_words(normalized, words_.data())};
}

// In place. A text of fewer words than a shingle has is one shingle.
std::span<const uint64_t> Signer::shingles_of(std::span<uint64_t> words) const {
  const size_t width = std::min<size_t>(settings_.ngram, words.size());
  hash_shingles(words, std::span(weights_).first(width));
  return words.first(words.size() - width + 1);
}

void Signer::sign_whole(Bytes bytes) {
  keys_[0] = hash_bytes(bytes);
  store(sketch_.data(), keys_[0]);
  store(sketch_.data() + sizeof(uint64_t), hash_bytes(bytes, kMixer));
}

void Signer::sign_shingles(std::span<const uint64_t> shingles) {
  take_minima(shingles, multipliers_, minima_.data());
  shorten_minima(minima_, sketch_.data());
  const size_t rows = settings_.rows;
  for (size_t band = 0; band < keys_.size(); ++band) keys_[band] = band_key({&minima_[band * rows], rows});
}

double estimate_similarity(int equal_bytes, int sketch_bytes) {
  constexpr double kChance = 1.0 / 256;
  return std::max(0.0, (static_cast<double>(equal_bytes) / sketch_bytes - kChance) / (1 - kChance));
}

}  // namespace headrace::dedup
