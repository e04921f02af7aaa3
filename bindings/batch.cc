#include "batch.h"

#include <nanobind/stl/optional.h>

#include <optional>
#include <unordered_map>
#include <utility>

#include "capsules.h"
#include "headrace/column/builder.h"
#include "numpy_column.h"

namespace headrace::bindings {

/// What all the batches of one schema have in common.
struct ColumnTable {
  explicit ColumnTable(const std::shared_ptr<const Schema>& described) : schema(described) {
    for (const Field& field : described->fields) {
      places[to_name(field.name)] = numpy_columns.size();
      numpy_columns.push_back(NumpyColumn::of(field));
    }
  }

  std::weak_ptr<const Schema> schema;
  nb::dict places;
  std::vector<std::optional<NumpyColumn>> numpy_columns;
};

namespace {

std::shared_ptr<const ColumnTable> table_of(const std::shared_ptr<const Schema>& schema) {
  // Guarded by the GIL. Never destroyed, because that would happen after the interpreter has gone.
  static auto& tables = *new std::unordered_map<const Schema*, std::shared_ptr<const ColumnTable>>();
  const auto found = tables.find(schema.get());
  if (found != tables.end() && !found->second->schema.expired()) return found->second;

  auto table = std::make_shared<const ColumnTable>(schema);
  std::erase_if(tables, [](const auto& entry) { return entry.second->schema.expired(); });
  tables[schema.get()] = table;
  return table;
}

// Another library's memory may be read-only, so it cannot be delivered as it is.
PythonBatch copy_batch(nb::handle record_batch, int64_t real_rows, const std::optional<nb::bytes>& stream) {
  const auto [root, rows] = import_array_from(record_batch);
  const auto schema = std::make_shared<const Schema>(Schema{.fields = root.children, .metadata = root.metadata});
  const auto arrays = std::make_shared<std::vector<Array>>();
  BufferPool pool;
  for (size_t i = 0; i < schema->fields.size(); ++i) {
    ArrayBuilder builder(schema->fields[i], pool);
    builder.append(rows.children[i], rows.offset, rows.length);
    arrays->push_back(builder.finish());
  }
  const auto name = stream ? std::make_shared<const std::string>(from_bytes(*stream)) : nullptr;
  return PythonBatch({schema, arrays, 0, rows.length, real_rows, name});
}

nb::object stream_of(const PythonBatch& self) {
  const std::shared_ptr<const std::string>& name = self.batch().stream;
  return name ? nb::object(to_name(*name)) : nb::none();
}

nb::str describe(const PythonBatch& self) {
  return nb::str("<headrace.Batch rows={} columns={}>").format(self.batch().rows, nb::list(self.places()));
}

nb::object reduce(nb::pointer_and_handle<PythonBatch> self) {
  return nb::module_::import_("headrace.batch").attr("reduce")(self.h, self.p->batch().real_rows);
}

constexpr const char* kBatchDoc = R"(Some rows, as a mapping from column name to array.

Numbers, booleans, timestamps and fixed-shape lists of them are NumPy arrays, masked if they hold a null. Other columns
are pyarrow arrays. `pyarrow.record_batch(batch)` gives all of it without a copy. A batch is the caller's to keep and
to overwrite.)";

}  // namespace

PythonBatch::PythonBatch(Batch batch) : batch_(std::move(batch)), table_(table_of(batch_.schema)) {}

const nb::dict& PythonBatch::places() const { return table_->places; }

nb::object PythonBatch::column(nb::handle name) {
  PyObject* found = PyDict_GetItemWithError(places().ptr(), name.ptr());
  if (found == nullptr) {
    if (PyErr_Occurred() == nullptr) PyErr_SetObject(PyExc_KeyError, nb::make_tuple(name).ptr());
    throw nb::python_error();
  }
  const size_t place = PyLong_AsSize_t(found);
  columns_.resize(table_->numpy_columns.size());
  if (!columns_[place].is_valid()) {
    const std::optional<NumpyColumn>& numpy = table_->numpy_columns[place];
    columns_[place] = numpy ? numpy->convert((*batch_.arrays)[place], batch_.first_row, batch_.rows)
                            : to_pyarrow(batch_.schema->fields[place], batch_.column(place));
  }
  return columns_[place];
}

nb::object PythonBatch::is_real() {
  if (!is_real_.is_valid()) is_real_ = leading_trues(batch_.rows, batch_.real_rows);
  return is_real_;
}

void bind_batch(nb::module_& module) {
  import_numpy();
  // The interface lets a producer ignore this request.
  const auto requested_schema = nb::arg("requested_schema") = nb::none();

  nb::class_<PythonBatch> type(module, "Batch", kBatchDoc, nb::is_final(), nb::is_weak_referenceable());
  type.def("__getitem__", &PythonBatch::column, nb::arg().none())
      .def(
          "__contains__", [](const PythonBatch& self, nb::handle name) { return self.places().contains(name); },
          nb::arg().none())
      .def("__iter__", [](const PythonBatch& self) { return nb::iter(self.places()); })
      .def("__len__", [](const PythonBatch& self) { return self.places().size(); })
      .def("__repr__", &describe)
      .def("__reduce__", &reduce)
      .def_prop_ro(
          "num_rows", [](const PythonBatch& self) { return self.batch().rows; }, "The rows, padding included.")
      .def_prop_ro("is_real", &PythonBatch::is_real, "A boolean for each row, false on padding.")
      .def_prop_ro("stream", &stream_of, "The name of the stream that all its rows come from, or None.")
      .def("__arrow_c_schema__", [](const PythonBatch& self) { return schema_capsule(*self.batch().schema); })
      .def(
          "__arrow_c_array__",
          [](const PythonBatch& self, nb::handle /*requested_schema*/) {
            return nb::make_tuple(schema_capsule(*self.batch().schema), array_capsule(self.batch()));
          },
          requested_schema)
      .def(
          "__arrow_c_stream__",
          [](const PythonBatch& self, nb::handle /*requested_schema*/) { return stream_capsule(self.batch()); },
          requested_schema);

  // A native type cannot inherit from Mapping, so it borrows the methods that it would have inherited.
  const nb::object mapping = nb::module_::import_("collections.abc").attr("Mapping");
  for (const char* name : {"get", "keys", "items", "values", "__eq__", "__hash__", "__reversed__"}) {
    type.attr(name) = mapping.attr(name);
  }
  mapping.attr("register")(type);

  module.def("copy_batch", &copy_batch, nb::arg("rows"), nb::arg("real_rows"), nb::arg("stream") = nb::none());
}

}  // namespace headrace::bindings
