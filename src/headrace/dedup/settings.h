#pragma once

#include <cstdint>

namespace headrace::dedup {

/// The differences between texts that do not count. White space and Unicode's canonical forms never do.
struct Folds {
  bool letter_case = true;
  /// Punctuation separates words, as do symbols in any but a short text.
  bool punctuation = true;
  /// Symbols separate words in a short text too.
  bool symbols = false;
  /// Every number becomes 0.
  bool digits = false;
  /// Non-spacing marks are dropped.
  bool marks = false;

  bool any() const { return letter_case || punctuation || symbols || digits || marks; }
};

/// Stored indexes depend on the signature that these give a text.
struct SignatureSettings {
  static constexpr int kExactSketchBytes = 16;

  /// Signs the whole text by one hash. Without folds that is of its bytes, and otherwise of its words.
  bool is_exact = false;
  int ngram = 5;
  int bands = 14;
  int rows = 8;
  Folds folds;

  int band_count() const { return is_exact ? 1 : bands; }
  /// The bytes of a sketch that belong to one band.
  int band_bytes() const { return is_exact ? kExactSketchBytes : rows; }
  int sketch_bytes() const { return band_count() * band_bytes(); }
};

}  // namespace headrace::dedup
