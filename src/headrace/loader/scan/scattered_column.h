#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "headrace/column/builder.h"
#include "headrace/loader/scan/window_reader.h"

namespace headrace {

/// A shuffled window's strings, or lists of numbers, where they were decoded. Each is copied once, into its batch.
class ScatteredColumn {
 public:
  /// Takes one array for each of the window's parts, with rows or not. `field` is that of the batches.
  static bool can_hold(std::span<const Array> parts, const Field& field);
  ScatteredColumn(std::vector<Array> parts, std::span<const RowWindow::Row> order, const Field& field,
                  BufferPool& pool);

  /// Of the values alone.
  int64_t byte_size(int64_t first, int64_t rows) const;
  void append_to(ArrayBuilder& builder, int64_t first, int64_t rows) const;

 private:
  std::vector<Array> parts_;
  int64_t element_bytes_;
  /// For each row: a pointer, its elements as a uint32_t, and a flag, unless no row is null.
  Buffer starts_;
  Buffer sizes_;
  Buffer is_valid_;
};

}  // namespace headrace
