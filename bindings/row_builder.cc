// Turns dict rows of plain Python values straight into columns. It takes only what fits the schema beyond doubt, and
// leaves every other value, and every error, to python/headrace/writing/columns.py.
#include "row_builder.h"

#include <array>
#include <limits>
#include <memory>
#include <utility>
#include <vector>

#include "batch.h"
#include "capsules.h"
#include "headrace/column/builder.h"
#include "headrace/column/integer_types.h"

namespace headrace::bindings {
namespace {

constexpr int64_t kMostBuiltRows = 4096;
constexpr int64_t kMostBuiltBytes = 16 * kMiB;
// The size of a value that is not taken. Sums of it do not overflow.
constexpr int64_t kRefused = kMostBuiltBytes + 1;

bool is_real(const Field& field) { return field.format == "f" || field.format == "g"; }

bool holds_integer(const Field& field, PyObject* value) {
  int overflow = 0;
  const int64_t number = PyLong_AsLongLongAndOverflow(value, &overflow);
  if (overflow != 0) return false;
  if (is_integer(field)) return with_integer_type(field, [&]<class T>(T) { return std::in_range<T>(number); });
  constexpr int64_t kLargestExact = int64_t{1} << std::numeric_limits<float>::digits;
  return is_real(field) && number >= -kLargestExact && number <= kLargestExact;
}

/// No data if the value is not of the field's kind, or is text with a lone surrogate.
std::string_view contents_of(const Field& field, PyObject* value) {
  if (!is_text(field)) {
    if (!PyBytes_CheckExact(value)) return {};
    return {PyBytes_AS_STRING(value), static_cast<size_t>(PyBytes_GET_SIZE(value))};
  }
  Py_ssize_t size = 0;
  const char* text = PyUnicode_CheckExact(value) ? PyUnicode_AsUTF8AndSize(value, &size) : nullptr;
  if (text != nullptr) return {text, static_cast<size_t>(size)};
  PyErr_Clear();
  return {};
}

std::span<PyObject* const> items_of(PyObject* list) {
  return {PySequence_Fast_ITEMS(list), static_cast<size_t>(PyList_GET_SIZE(list))};
}

/// Roughly the bytes that it would take, or kRefused or more.
int64_t measure_value(const Field& field, PyObject* value) {
  const int64_t width = field.shape.width;
  const bool has_simple_null = field.children.empty() || field.shape.layout == Layout::List;
  if (value == Py_None) return field.nullable && has_simple_null ? width : kRefused;
  switch (field.shape.layout) {
    case Layout::Bool: return PyBool_Check(value) ? 1 : kRefused;
    case Layout::Fixed:
      if (PyLong_CheckExact(value)) return holds_integer(field, value) ? width : kRefused;
      return PyFloat_CheckExact(value) && is_real(field) ? width : kRefused;
    case Layout::Binary: {
      const std::string_view contents = contents_of(field, value);
      return contents.data() == nullptr ? kRefused : width + std::ssize(contents);
    }
    case Layout::List: {
      if (!PyList_CheckExact(value)) return kRefused;
      int64_t total = width;
      for (PyObject* item : items_of(value)) total += measure_value(field.children[0], item);
      return std::min(total, kRefused);
    }
    default: return kRefused;
  }
}

void append_number(PyObject* value, ArrayBuilder& column) {
  const Field& field = column.field();
  uint8_t* to = column.extend_fixed(1);
  if (!is_real(field)) {
    // Its low bytes come first, and the column has slack.
    store<int64_t>(to, PyLong_AsLongLong(value));
  } else if (field.shape.width == sizeof(float)) {
    store(to, static_cast<float>(PyFloat_AsDouble(value)));
  } else {
    store(to, PyFloat_AsDouble(value));
  }
}

void append_value(PyObject* value, ArrayBuilder& column) {
  switch (value == Py_None ? Layout::Null : column.field().shape.layout) {
    case Layout::Bool: column.append_bools(std::array{static_cast<uint8_t>(value == Py_True)}.data(), 1); break;
    case Layout::Fixed: append_number(value, column); break;
    case Layout::Binary: {
      const Bytes contents = as_bytes(contents_of(column.field(), value));
      copy_bytes(column.extend_binary(1, std::ssize(contents)), contents.data(), std::ssize(contents));
      break;
    }
    case Layout::List:
      column.extend_lists(std::array<uint32_t, 1>{});
      for (PyObject* item : items_of(value)) append_value(item, column.child(0));
      break;
    default: column.append_nulls(1);
  }
}

/// It holds the GIL and runs no Python code, so a row cannot change between being measured and being appended.
class RowBuilder {
 public:
  explicit RowBuilder(nb::handle schema) : schema_(std::make_shared<const Schema>(import_schema_from(schema))) {
    for (const Field& field : schema_->fields) {
      places_[nb::str(field.name.data(), field.name.size())] = columns_.size();
      columns_.emplace_back(field, pool_);
    }
  }

  int64_t rows() const { return rows_; }

  bool add(nb::handle row) {
    if (rows_ == kMostBuiltRows || !PyDict_CheckExact(row.ptr()) || nb::len(row) != columns_.size()) return false;
    values_.resize(columns_.size());
    int64_t bytes = bytes_;
    for (const auto [name, value] : nb::borrow<nb::dict>(row)) {
      PyObject* place = PyUnicode_CheckExact(name.ptr()) ? PyDict_GetItem(places_.ptr(), name.ptr()) : nullptr;
      if (place == nullptr) return false;
      const size_t column = PyLong_AsSize_t(place);
      values_[column] = value.ptr();
      bytes += measure_value(schema_->fields[column], value.ptr());
      if (bytes > kMostBuiltBytes) return false;
    }
    for (size_t column = 0; column < columns_.size(); ++column) append_value(values_[column], columns_[column]);
    bytes_ = bytes;
    ++rows_;
    return true;
  }

  PythonBatch take() {
    const auto arrays = std::make_shared<std::vector<Array>>();
    for (ArrayBuilder& column : columns_) arrays->push_back(column.finish());
    bytes_ = 0;
    const int64_t rows = std::exchange(rows_, 0);
    return PythonBatch({.schema = schema_, .arrays = arrays, .rows = rows, .real_rows = rows});
  }

 private:
  std::shared_ptr<const Schema> schema_;
  BufferPool pool_;
  std::vector<ArrayBuilder> columns_;
  /// Each column's index, by its name.
  nb::dict places_;
  /// Those of the row that is being added.
  std::vector<PyObject*> values_;
  int64_t rows_ = 0;
  int64_t bytes_ = 0;
};

}  // namespace

void bind_row_builder(nb::module_& module) {
  nb::class_<RowBuilder>(module, "RowBuilder")
      .def(nb::init<nb::handle>())
      .def_prop_ro("rows", &RowBuilder::rows)
      .def("add", &RowBuilder::add, nb::arg("row").none())
      .def("take", &RowBuilder::take);
}

}  // namespace headrace::bindings
