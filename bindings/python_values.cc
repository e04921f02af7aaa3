#include "python_values.h"

#include <algorithm>

#include "capsules.h"
#include "headrace/column/integer_types.h"
#include "headrace/column/offset_widths.h"

namespace headrace::bindings {
namespace {

bool is_plain(const Field& field) {
  if (std::ranges::count(field.metadata, "ARROW:extension:name", &Metadata::value_type::first) > 0) return false;
  switch (field.shape.layout) {
    case Layout::Bool:
    case Layout::Binary: return true;
    case Layout::Fixed: return is_integer(field) || field.format == "f" || field.format == "g";
    case Layout::List:
    case Layout::FixedList: return is_plain(field.children[0]);
    default: return false;
  }
}

nb::list plain_values(const Field& field, const Array& array, int64_t start, int64_t count);

template <class Make>
nb::list list_of(const Array& array, int64_t start, int64_t count, const Make& make) {
  auto list = checked<nb::list>(PyList_New(count));
  for (int64_t at = 0; at < count; ++at) {
    nb::object value = array.is_valid(start + at) ? nb::object(make(start + at)) : nb::none();
    PyList_SET_ITEM(list.ptr(), at, value.release().ptr());
  }
  return list;
}

nb::list plain_values(const Field& field, const Array& array, int64_t start, int64_t count) {
  const auto each = [&](const auto& make) { return list_of(array, start, count, make); };
  const auto numbers = [&]<class Number>(Number) {
    return each([&](int64_t row) { return nb::cast(array.values.as<Number>()[array.offset + row]); });
  };
  const auto elements = [&](int64_t first, int64_t size) {
    return plain_values(field.children[0], array.children[0], first, size);
  };
  switch (array.shape.layout) {
    case Layout::Bool:
      return each([&](int64_t row) { return nb::bool_(get_bit(array.values.data(), array.offset + row)); });
    case Layout::Binary:
      return each([&, is_string = is_text(field)](int64_t row) {
        const std::string_view bytes = as_text(array.bytes_at(row));
        return is_string ? checked(PyUnicode_DecodeUTF8(bytes.data(), static_cast<Py_ssize_t>(bytes.size()), nullptr))
                         : nb::object(to_bytes(bytes));
      });
    case Layout::List:
      return each(
          [&](int64_t row) { return elements(array.offset_at(row), array.offset_at(row + 1) - array.offset_at(row)); });
    case Layout::FixedList:
      return each([&](int64_t row) { return elements((array.offset + row) * array.shape.width, array.shape.width); });
    default:
      if (is_integer(field)) return with_integer_type(field, numbers);
      return field.format == "f" ? numbers(float{}) : numbers(double{});
  }
}

nb::list values_of(const Batch& batch, size_t column) {
  const Field& field = batch.schema->fields[column];
  if (is_plain(field)) {
    try {
      return plain_values(field, (*batch.arrays)[column], batch.first_row, batch.rows);
    } catch (const nb::python_error& error) {
      // A string that is not UTF-8 stays a pyarrow scalar.
      if (!error.matches(PyExc_UnicodeDecodeError)) throw;
    }
  }
  const Batch widened = with_true_widths(batch);
  const nb::object array = to_pyarrow(widened.schema->fields[column], widened.column(column));
  return nb::list(nb::module_::import_("headrace.to_pyarrow").attr("python_values")(array));
}

}  // namespace

nb::list python_rows(const Batch& batch) {
  nb::list rows;
  for (int64_t row = 0; row < batch.rows; ++row) rows.append(nb::dict());
  for (size_t column = 0; column < batch.schema->fields.size(); ++column) {
    const nb::str name = to_name(batch.schema->fields[column].name);
    const nb::list values = values_of(batch, column);
    for (int64_t row = 0; row < batch.rows; ++row) rows[row][name] = values[row];
  }
  return rows;
}

}  // namespace headrace::bindings
