#pragma once

#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "bindings.h"
#include "headrace/column/array.h"

namespace headrace::bindings {

/// Call once, before anything below.
void import_numpy();

/// How a column of numbers, or of lists of them, becomes NumPy arrays.
class NumpyColumn {
 public:
  /// Nothing if NumPy cannot hold the type. Tensors have integers for times, and take every ragged list.
  static std::optional<NumpyColumn> of(const Field& field, bool is_for_tensors);

  bool is_ragged() const { return is_ragged_; }
  bool is_feature_major() const { return features_ > 0; }

  /// Masked if these rows hold a null. It shares the values' buffer, and no other, wherever the layouts agree.
  nb::object convert(const Array& array, int64_t start, int64_t rows) const;

  /// The values of a ragged column that has no null, and offsets from 0.
  std::pair<nb::object, nb::object> convert_ragged(const Array& array, int64_t start, int64_t rows) const;

 private:
  nb::object dtype_;
  std::vector<int64_t> row_shape_;
  /// Arrow counts days in 32 bits, and NumPy in 64.
  bool is_date32_ = false;
  bool is_ragged_ = false;
  /// Zero unless it is feature-major.
  int64_t features_ = 0;
};

/// `length` booleans, of which the first `true_count` are true.
nb::object leading_trues(int64_t length, int64_t true_count);

}  // namespace headrace::bindings
