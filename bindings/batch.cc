#include "batch.h"

#include <nanobind/ndarray.h>
#include <nanobind/stl/optional.h>
#include <sys/mman.h>

#include <algorithm>
#include <cerrno>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <unordered_map>
#include <utility>

#include "capsules.h"
#include "headrace/base/error.h"
#include "headrace/column/builder.h"
#include "headrace/column/offset_widths.h"
#include "numpy_column.h"

namespace headrace::bindings {

/// The pyarrow form of the arrays that batches are cut from. Slicing one takes a quarter of the time of an import.
struct WholeColumns {
  std::shared_ptr<const std::vector<Array>> arrays;
  /// Each array's method `slice`, once it has been needed.
  std::vector<nb::object> slicers;
};

/// What all the batches of one schema have in common.
struct ColumnTable {
  explicit ColumnTable(const std::shared_ptr<const Schema>& described) : schema(described) {
    for (const Field& field : described->fields) {
      places[names.emplace_back(to_name(field.name))] = numpy_columns.size();
      if (has_narrow_offsets(field)) narrow_columns.push_back(numpy_columns.size());
      const std::optional<NumpyColumn>& numpy = numpy_columns.emplace_back(NumpyColumn::of(field, false));
      if (numpy && numpy->is_feature_major()) has_feature_major = true;
    }
  }

  std::weak_ptr<const Schema> schema;
  nb::dict places;
  std::vector<nb::str> names;
  bool has_feature_major = false;
  /// Those whose arrays may have outgrown their type.
  std::vector<size_t> narrow_columns;
  std::vector<std::optional<NumpyColumn>> numpy_columns;
  /// Made on first use.
  mutable std::vector<std::optional<NumpyColumn>> tensor_columns;
  /// A loop still holds one batch while it gets the next.
  mutable std::weak_ptr<WholeColumns> latest_whole;
  nb::object ragged_type = nb::module_::import_("headrace.batch").attr("Ragged");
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

// Another library's memory may be read-only, so it is copied unless the caller knows better.
PythonBatch import_batch(nb::handle record_batch, int64_t real_rows, const std::optional<nb::bytes>& stream,
                         bool is_writable) {
  const auto [root, rows] = import_array_from(record_batch);
  const auto schema = std::make_shared<const Schema>(to_schema(root));
  const auto arrays = std::make_shared<std::vector<Array>>();
  BufferPool pool;
  for (size_t i = 0; i < schema->fields.size(); ++i) {
    if (is_writable) {
      arrays->push_back(rows.children[i].slice(rows.offset, rows.length));
      continue;
    }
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

nb::object reduce(nb::handle self) { return nb::module_::import_("headrace.batch").attr("reduce")(self); }

// Python's own mappings each hold a descriptor, of which a process has few.
nb::ndarray<nb::numpy, uint8_t, nb::ndim<1>> map_shared(int descriptor, size_t size) {
  void* start = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
  if (start == MAP_FAILED) fail_system("map shared memory", errno);
  using Mapping = std::span<uint8_t>;
  const nb::capsule owner(new Mapping(static_cast<uint8_t*>(start), size), [](void* held) noexcept {
    const std::unique_ptr<Mapping> mapping(static_cast<Mapping*>(held));
    munmap(mapping->data(), mapping->size());
  });
  return {start, {size}, owner};
}

constexpr const char* kBatchDoc = R"(Some rows, as a mapping from column name to array.

Numbers, booleans, timestamps and fixed-shape lists of them are NumPy arrays, masked if they hold a null. Other columns
are pyarrow arrays. `pyarrow.record_batch(batch)` gives all of it without a copy. A batch is the caller's to keep and
to overwrite.)";

}  // namespace

PythonBatch::PythonBatch(Batch batch) : batch_(std::move(batch)), table_(table_of(batch_.schema)) {
  const auto fits = [this](size_t place) {
    return has_widths_of((*batch_.arrays)[place], batch_.schema->fields[place]);
  };
  if (!std::ranges::all_of(table_->narrow_columns, fits)) {
    batch_ = with_true_widths(batch_);
    table_ = table_of(batch_.schema);
  }
  whole_ = table_->latest_whole.lock();
  if (whole_ && whole_->arrays != batch_.arrays) whole_ = nullptr;
}

nb::object PythonBatch::as_pyarrow(size_t place) const {
  const Field& field = batch_.schema->fields[place];
  const Array& array = (*batch_.arrays)[place];
  if (array.length <= 2 * batch_.rows) return to_pyarrow(field, batch_.column(place));
  if (!whole_) {
    whole_ = std::make_shared<WholeColumns>(batch_.arrays, std::vector<nb::object>(batch_.arrays->size()));
    table_->latest_whole = whole_;
  }
  nb::object& slice = whole_->slicers[place];
  if (!slice.is_valid()) slice = to_pyarrow(field, array).attr("slice");
  return nb::object(slice)(batch_.first_row, batch_.rows);
}

template <class Wrap>
nb::object PythonBatch::convert(size_t place, const std::optional<NumpyColumn>& numpy, const Wrap& wrap) const {
  if (!numpy) return as_pyarrow(place);
  const Array& array = (*batch_.arrays)[place];
  if (!numpy->is_ragged()) return wrap(numpy->convert(array, batch_.first_row, batch_.rows));
  const auto [values, offsets] = numpy->convert_ragged(array, batch_.first_row, batch_.rows);
  return table_->ragged_type(wrap(values), wrap(offsets));
}

const nb::dict& PythonBatch::places() const { return table_->places; }

nb::object PythonBatch::column(nb::handle name) {
  PyObject* found = PyDict_GetItemWithError(places().ptr(), name.ptr());
  if (found == nullptr) {
    if (PyErr_Occurred() == nullptr) PyErr_SetObject(PyExc_KeyError, nb::make_tuple(name).ptr());
    throw nb::python_error();
  }
  return column_at(PyLong_AsSize_t(found));
}

nb::dict PythonBatch::all_columns() {
  nb::dict columns;
  for (size_t place = 0; place < table_->names.size(); ++place) columns[table_->names[place]] = column_at(place);
  return columns;
}

nb::object PythonBatch::column_at(size_t place) {
  columns_.resize(table_->numpy_columns.size());
  if (!columns_[place].is_valid()) {
    columns_[place] = convert(place, table_->numpy_columns[place], std::identity());
  }
  return columns_[place];
}

void PythonBatch::fill_with_tensors(const nb::dict& tensors, nb::handle wrap) const {
  if (table_->tensor_columns.empty()) {
    std::vector<std::optional<NumpyColumn>> columns;
    for (const Field& field : batch_.schema->fields) columns.push_back(NumpyColumn::of(field, true));
    // Making them may have let another thread do the same.
    if (table_->tensor_columns.empty()) table_->tensor_columns = std::move(columns);
  }
  for (size_t place = 0; place < table_->names.size(); ++place) {
    tensors[table_->names[place]] = convert(place, table_->tensor_columns[place], wrap);
  }
}

const Batch& PythonBatch::arrow_batch() const {
  if (!table_->has_feature_major) return batch_;
  throw Error(ErrorKind::Usage, "a batch with a feature-major array has no Arrow form", "take its arrays by name");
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
      .def("items", [](PythonBatch& self) { return self.all_columns().attr("items")(); })
      .def("values", [](PythonBatch& self) { return self.all_columns().attr("values")(); })
      .def("__repr__", &describe)
      .def("__reduce__", &reduce)
      .def_prop_ro(
          "num_rows", [](const PythonBatch& self) { return self.batch().rows; }, "The rows, padding included.")
      .def_prop_ro(
          "num_real_rows", [](const PythonBatch& self) { return self.batch().real_rows; },
          "The rows before the padding.")
      .def_prop_ro("is_real", &PythonBatch::is_real, "A boolean for each row, false on padding.")
      .def_prop_ro("stream", &stream_of, "The name of the stream that all its rows come from, or None.")
      .def("__arrow_c_schema__", [](const PythonBatch& self) { return schema_capsule(*self.batch().schema); })
      .def(
          "__arrow_c_array__",
          [](const PythonBatch& self, nb::handle /*requested_schema*/) {
            return nb::make_tuple(schema_capsule(*self.batch().schema), array_capsule(self.arrow_batch()));
          },
          requested_schema)
      .def(
          "__arrow_c_stream__",
          [](const PythonBatch& self, nb::handle /*requested_schema*/) { return stream_capsule(self.arrow_batch()); },
          requested_schema);

  // A native type cannot inherit from Mapping, so it borrows the methods that it would have inherited.
  const nb::object mapping = nb::module_::import_("collections.abc").attr("Mapping");
  for (const char* name : {"get", "keys", "__eq__", "__hash__", "__reversed__"}) {
    type.attr(name) = mapping.attr(name);
  }
  mapping.attr("register")(type);

  module.def("fill_with_tensors", &PythonBatch::fill_with_tensors);
  module.def("export_batch", [](const PythonBatch& self) {
    return nb::make_tuple(schema_capsule(*self.batch().schema), array_capsule(self.batch()));
  });
  module.def("import_batch", &import_batch, nb::arg("rows"), nb::arg("real_rows"), nb::arg("stream") = nb::none(),
             nb::arg("is_writable") = false);
  module.def("map_shared", &map_shared);
}

}  // namespace headrace::bindings
