#include "headrace/job/row_generator.h"

#include <utility>

#include "batch.h"
#include "capsules.h"

namespace headrace::bindings {

void bind_row_generator(nb::module_& module) {
  nb::class_<RowGenerator>(module, "RowGenerator")
      .def(
          "__init__",
          [](RowGenerator* self, nb::handle schema, uint64_t seed, bool skewed) {
            new (self) RowGenerator({.fields = import_field_from(schema).children}, seed, skewed);
          },
          nb::arg("schema"), nb::arg("seed"), nb::arg("skewed"))
      .def(
          "generate",
          [](RowGenerator& self, int64_t first_row, int64_t rows) {
            return PythonBatch(without_gil([&] { return self.generate(first_row, rows); }));
          },
          nb::arg("first_row"), nb::arg("rows"));
}

}  // namespace headrace::bindings
