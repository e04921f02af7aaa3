#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "headrace/column/array.h"
#include "headrace/column/numbers.h"

namespace headrace {

/// A field as lists around a leaf: at most one ragged level, which is the outermost, and any fixed ones.
struct Nest {
  explicit Nest(const Field& field);

  const Field* leaf;
  bool is_ragged = false;
  /// The leaf values in a row, or in an element of a ragged list.
  int64_t values = 1;
};

bool has_null(const Array& array, int64_t start, int64_t count);

/// How the leaf values of one column become a feature's numbers.
struct FeatureSource {
  /// Writes those of some rows end to end. A null ragged list has none.
  void write(const Array& array, int64_t start, int64_t count, uint8_t* numbers) const;
  [[noreturn]] void refuse_null() const;

  std::string name;
  size_t column = 0;
  bool is_ragged = false;
  int64_t values = 1;
  /// Nothing for strings, which are hashed.
  std::optional<NumberType> from;
  NumberType to = NumberType::Int64;
  /// Zero unless it is hashed.
  int64_t buckets = 0;
  /// The bits of a `to`.
  std::optional<uint64_t> fill;
};

}  // namespace headrace
