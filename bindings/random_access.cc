#include <nanobind/ndarray.h>

#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "batch.h"
#include "headrace/base/process.h"
#include "headrace/dataset/row_reader.h"
#include "python_values.h"
#include "values.h"

namespace headrace::bindings {
namespace {

/// A reader for each thread that is reading. The GIL guards the idle ones.
class RandomAccess {
 public:
  explicit RandomAccess(Dataset dataset) : dataset_(std::move(dataset)) {}
  RandomAccess(const RandomAccess&) = delete;
  RandomAccess& operator=(const RandomAccess&) = delete;

  Batch take(std::span<const int64_t> indices) {
    if (!std::exchange(owner_, {}).is_current()) idle_.clear();
    if (idle_.empty()) idle_.push_back(std::make_unique<RowReader>(dataset_));
    std::unique_ptr<RowReader> reader = std::move(idle_.back());
    idle_.pop_back();
    Batch batch = without_gil([&] { return reader->take(indices, check_signals); });
    idle_.push_back(std::move(reader));
    return batch;
  }

 private:
  Dataset dataset_;
  OwningProcess owner_;
  std::vector<std::unique_ptr<RowReader>> idle_;
};

}  // namespace

void bind_random_access(nb::module_& module) {
  using Indices = Values<const int64_t>;
  nb::class_<RandomAccess>(module, "RandomAccess")
      .def(nb::init<Dataset>())
      .def("take", [](RandomAccess& self, const Indices& indices) { return PythonBatch(self.take(span_of(indices))); })
      .def("rows", [](RandomAccess& self, const Indices& indices) { return python_rows(self.take(span_of(indices))); })
      .def("row", [](RandomAccess& self, int64_t index) { return nb::object(python_rows(self.take({&index, 1}))[0]); });
}

}  // namespace headrace::bindings
