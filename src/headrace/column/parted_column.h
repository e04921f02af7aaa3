#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "headrace/column/builder.h"

namespace headrace {

/// Finds a row among parts that lie end to end, in about constant time.
class PartIndex {
 public:
  struct Place {
    uint32_t part = 0;
    uint32_t row = 0;
  };

  /// The parts' sizes, of which there is at least one, add up to less than 2^32.
  explicit PartIndex(std::span<const int64_t> part_rows);
  template <class Parts, class RowsOf>
  static PartIndex of(const Parts& parts, RowsOf rows_of) {
    std::vector<int64_t> rows(parts.size());
    std::ranges::transform(parts, rows.begin(), rows_of);
    return PartIndex(rows);
  }

  Place find(uint32_t row) const {
    uint32_t part = first_parts_[row >> shift_];
    while (row >= starts_[part + 1]) ++part;
    return {part, row - starts_[part]};
  }

 private:
  std::vector<uint32_t> starts_{0};
  /// The part of every 2^shift_ th row.
  std::vector<uint32_t> first_parts_;
  int shift_ = 0;
};

/// A column that lies in several arrays of one type, with no encoding but views of strings. It owns nothing.
class PartedColumn {
 public:
  PartedColumn(std::span<const Array> parts, const PartIndex& index) : parts_(parts), index_(index) {}

  /// As Array::byte_size, of the rows at `indices`.
  int64_t byte_size(std::span<const uint32_t> indices) const;
  /// As ArrayBuilder::gather.
  void gather(std::span<const uint32_t> indices, ArrayBuilder& into) const;

 private:
  bool gather_flat(std::span<const uint32_t> indices, ArrayBuilder& into) const;

  std::span<const Array> parts_;
  const PartIndex& index_;
};

/// Whether PartedColumn copies each row of this type in one piece. Any other costs a call for each of its arrays.
bool is_gathered_at_once(const Field& field);

/// One array of the rows of all, without a copy, if their values lie end to end in memory.
std::optional<Array> join_in_place(std::span<const Array> parts, BufferPool& pool);

}  // namespace headrace
