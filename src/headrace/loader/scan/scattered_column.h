#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "headrace/column/parted_column.h"

namespace headrace {

/// A column of a shuffled window, where it was decoded. Each row is copied once, into its batch.
class ScatteredColumn {
 public:
  /// Takes the arrays that have rows, and each row's place among theirs.
  ScatteredColumn(std::vector<Array> parts, std::shared_ptr<const std::vector<uint32_t>> places)
      : parts_(std::move(parts)), index_(PartIndex::of(parts_, &Array::length)), places_(std::move(places)) {}

  int64_t byte_size(int64_t first, int64_t rows) const {
    return PartedColumn(parts_, index_).byte_size(std::span(*places_).subspan(first, rows));
  }
  void append_to(ArrayBuilder& builder, int64_t first, int64_t rows) const {
    PartedColumn(parts_, index_).gather(std::span(*places_).subspan(first, rows), builder);
  }

 private:
  std::vector<Array> parts_;
  PartIndex index_;
  std::shared_ptr<const std::vector<uint32_t>> places_;
};

}  // namespace headrace
