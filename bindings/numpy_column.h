#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "bindings.h"
#include "headrace/column/array.h"

namespace headrace::bindings {

/// Call once, before anything below.
void import_numpy();

/// How a column of numbers, or of fixed-shape lists of them, becomes a NumPy array.
class NumpyColumn {
 public:
  /// Nothing if NumPy cannot hold the type.
  static std::optional<NumpyColumn> of(const Field& field);

  /// Masked if these rows hold a null. It shares the values' buffer, and no other, wherever the layouts agree.
  nb::object convert(const Array& array, int64_t start, int64_t rows) const;

 private:
  nb::object dtype_;
  std::vector<int64_t> row_shape_;
  /// Arrow counts days in 32 bits, and NumPy in 64.
  bool is_date32_ = false;
};

/// `length` booleans, of which the first `true_count` are true.
nb::object leading_trues(int64_t length, int64_t true_count);

}  // namespace headrace::bindings
