#pragma once

#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "bindings.h"
#include "headrace/column/batch.h"

namespace headrace::bindings {

class NumpyColumn;
struct ColumnTable;
struct WholeColumns;

/// `headrace.Batch`: an engine batch, and the Python objects that have been made of its columns. It needs the GIL.
class PythonBatch {
 public:
  explicit PythonBatch(Batch batch);

  const Batch& batch() const { return batch_; }
  /// From each column's name to its place.
  const nb::dict& places() const;

  nb::object column(nb::handle name);
  nb::dict all_columns();
  nb::object is_real();
  /// Puts every column in the dictionary, with `wrap` called on each NumPy array. It must have no null among numbers.
  void fill_with_tensors(const nb::dict& tensors, nb::handle wrap) const;
  /// Refuses a batch whose memory is not in Arrow's order.
  const Batch& arrow_batch() const;

 private:
  nb::object column_at(size_t place);
  nb::object as_pyarrow(size_t place) const;
  template <class Wrap>
  nb::object convert(size_t place, const std::optional<NumpyColumn>& numpy, const Wrap& wrap) const;

  Batch batch_;
  std::shared_ptr<const ColumnTable> table_;
  mutable std::shared_ptr<WholeColumns> whole_;
  std::vector<nb::object> columns_;
  nb::object is_real_;
};

inline std::optional<PythonBatch> to_python(std::optional<Batch> batch) {
  return batch ? std::optional(PythonBatch(*std::move(batch))) : std::nullopt;
}

}  // namespace headrace::bindings
