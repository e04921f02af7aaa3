#pragma once

#include <array>
#include <memory>
#include <vector>

#include "headrace/base/bytes.h"
#include "headrace/dedup/kernels.h"
#include "headrace/dedup/spelling.h"

namespace headrace::dedup {

/// Rewrites text as its words, with zeros between. A byte that is not UTF-8 counts as a letter.
/// For one thread at a time.
class Normalizer {
 public:
  struct Result {
    /// Valid until the next call. kKernelSlack zeros follow it.
    Bytes text;
    bool has_symbol = false;
  };

  explicit Normalizer(const Folds& folds);
  Normalizer(const Normalizer&) = delete;
  Normalizer& operator=(const Normalizer&) = delete;

  Result normalize(Bytes text);

 private:
  static constexpr size_t kPageSize = 64;
  using Page = std::array<Spelling, kPageSize>;
  struct Cursor;

  const Spelling& spelling_of(char32_t code);
  void fill_page(size_t index);
  void normalize_characters(Cursor& cursor, const uint8_t* stop);
  const uint8_t* skip_digits(const uint8_t* from, const uint8_t* end);
  const uint8_t* skip_number(const uint8_t* from, const uint8_t* end);

  Folds folds_;
  AsciiRules ascii_;
  /// Filled as characters are met.
  std::vector<std::unique_ptr<Page>> pages_;
  std::vector<uint8_t> buffer_;
};

}  // namespace headrace::dedup
