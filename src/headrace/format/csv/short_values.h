#pragma once

#include <cstdint>
#include <vector>

#include "headrace/format/csv/splitter.h"

namespace headrace::csv {

/// Reads a run's fields of up to sixteen bytes, which most numbers and all booleans are, a vector at a time.
class ShortValues {
 public:
  static constexpr uint8_t kEmpty = 0;
  static constexpr uint8_t kRead = 1;
  /// It may still be a value, written in a longer or rarer way.
  static constexpr uint8_t kOther = 2;

  /// What the kernels work on.
  struct Gathered {
    size_t count;
    /// Each field's first eight bytes, which its value replaces, and the next eight.
    uint64_t* firsts;
    const uint64_t* seconds;
    const uint64_t* sizes;
    uint8_t* outcomes;
    /// Whether any has more than eight.
    bool has_long;
  };

  /// From 0 to below the limit, and 2^53.
  void read_integers(const Fields& fields, uint64_t limit);
  /// As doubles. Integers count.
  void read_decimals(const Fields& fields, char point);
  void read_bools(const Fields& fields);

  /// One of the three for each field.
  Bytes outcomes() const { return {outcomes_.data(), size_}; }
  /// Zero where a field is empty.
  const uint64_t* values() const { return words_.data(); }

 private:
  Gathered gather(const Fields& fields);

  size_t size_ = 0;
  std::vector<uint64_t> words_;
  std::vector<uint8_t> outcomes_;
};

}  // namespace headrace::csv
