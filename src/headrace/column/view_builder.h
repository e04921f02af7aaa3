#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "headrace/column/builder.h"

namespace headrace {

/// Builds a BinaryView array over the buffers that strings already lie in. Its views have no prefixes, so it is not
/// for export.
class ViewBuilder {
 public:
  ViewBuilder(int64_t rows, BufferPool& pool);

  BufferPool& pool() const { return views_.pool(); }

  /// The strings lie within `bytes`. Their starts and sizes are below 2 GiB.
  void append(const Buffer& bytes, std::span<const uint32_t> starts, std::span<const uint32_t> sizes);
  /// All of a Binary array without nulls.
  void append(const Array& strings);
  /// As ArrayBuilder's.
  void spread_last(int64_t values, std::span<const uint8_t> is_valid) { views_.spread_last(values, is_valid); }
  Array finish() &&;

 private:
  ArrayBuilder views_;
  std::vector<Buffer> data_;
};

}  // namespace headrace
