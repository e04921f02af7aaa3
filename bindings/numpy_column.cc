#include "numpy_column.h"

#define NPY_NO_DEPRECATED_API NPY_1_7_API_VERSION
#include <numpy/arrayobject.h>

#include <algorithm>
#include <array>
#include <span>
#include <string_view>
#include <utility>

#include "headrace/loader/features/settings.h"

namespace headrace::bindings {
namespace {

/// NumPy 1's limit.
constexpr size_t kMaxDimensions = 32;

constexpr auto kDtypeOfFormat = std::to_array<std::pair<std::string_view, const char*>>({
    {"b", "bool"},    {"c", "int8"},     {"s", "int16"},    {"i", "int32"},    {"l", "int64"},    {"C", "uint8"},
    {"S", "uint16"},  {"I", "uint32"},   {"L", "uint64"},   {"e", "float16"},  {"f", "float32"},  {"g", "float64"},
    {"tdD", "M8[D]"}, {"tdm", "M8[ms]"}, {"tss", "M8[s]"},  {"tsm", "M8[ms]"}, {"tsu", "M8[us]"}, {"tsn", "M8[ns]"},
    {"tDs", "m8[s]"}, {"tDm", "m8[ms]"}, {"tDu", "m8[us]"}, {"tDn", "m8[ns]"},
});

using Dimensions = std::span<npy_intp>;

nb::object dtype_named(const char* name) { return nb::module_::import_("numpy").attr("dtype")(name); }

nb::object dtype_of(int type) { return checked(reinterpret_cast<PyObject*>(PyArray_DescrFromType(type))); }

PyArrayObject* as_array(nb::handle array) { return reinterpret_cast<PyArrayObject*>(array.ptr()); }

template <class T>
T* data_of(nb::handle array) {
  return static_cast<T*>(PyArray_DATA(as_array(array)));
}

/// Without `data`, NumPy allocates memory and leaves it uninitialised.
nb::object new_array(nb::handle dtype, Dimensions shape, void* data = nullptr) {
  auto* stolen_dtype = reinterpret_cast<PyArray_Descr*>(dtype.inc_ref().ptr());
  return checked(PyArray_NewFromDescr(&PyArray_Type, stolen_dtype, static_cast<int>(shape.size()), shape.data(),
                                      nullptr, data, data != nullptr ? NPY_ARRAY_CARRAY : 0, nullptr));
}

nb::object view_of(const Buffer& buffer, int64_t offset, nb::handle dtype, Dimensions shape) {
  nb::object array = new_array(dtype, shape, buffer.data() + offset);
  if (PyArray_SetBaseObject(as_array(array), to_owner(buffer).release().ptr()) != 0) throw nb::python_error();
  return array;
}

/// Some rows of one level of a nest of fixed-size lists.
struct Rows {
  bool is_list() const { return array->shape.layout == Layout::FixedList; }
  int64_t first() const { return array->offset + start; }
  Rows elements() const {
    const int64_t width = array->shape.width;
    return {.array = array->children.data(), .start = first() * width, .count = count * width};
  }
  Rows innermost() const { return is_list() ? elements().innermost() : *this; }
  bool has_null() const {
    return (!array->validity.empty() && array->count_nulls(start, count) > 0) || (is_list() && elements().has_null());
  }

  const Array* array;
  int64_t start;
  int64_t count;
};

/// `mask` has a flag for each innermost value, of which a null list covers many.
void mark_nulls(const Rows& rows, std::span<uint8_t> mask) {
  if (rows.is_list()) {
    mark_nulls(rows.elements(), mask);
    const int64_t per_row = std::ssize(mask) / rows.count;
    for_each_validity_run(*rows.array, rows.start, rows.count, [&](int64_t start, int64_t count, bool is_valid) {
      if (!is_valid) std::ranges::fill(mask.subspan((start - rows.start) * per_row, count * per_row), 1);
    });
  } else if (rows.array->validity.empty()) {
    std::ranges::fill(mask, 0);
  } else {
    bits_to_flags(rows.array->validity.data(), rows.first(), rows.count, mask.data());
    for (uint8_t& flag : mask) flag ^= 1U;
  }
}

/// What `numpy.ma.MaskedArray(values, mask)` gives, in a tenth of the time: the class's own code takes longer than
/// decoding a small batch does. An array of a bare subclass takes on that class, and the attributes of a real instance.
nb::object masked(nb::handle values, nb::handle mask) {
  // Never freed. They are set outside a static's initialiser, whose lock would deadlock with the GIL.
  static nb::handle bare_type;
  static nb::handle model;
  if (!model.is_valid()) {
    const nb::handle array_type(reinterpret_cast<PyObject*>(&PyArray_Type));
    bare_type = array_type.type()("Unmasked", nb::make_tuple(array_type), nb::dict()).release();
    model = nb::module_::import_("numpy.ma").attr("MaskedArray")(0, true).release();
  }
  nb::object array = checked(PyArray_View(as_array(values), nullptr, reinterpret_cast<PyTypeObject*>(bare_type.ptr())));
  const auto attributes = checked<nb::dict>(PyDict_Copy(nb::getattr(model, "__dict__").ptr()));
  attributes["_mask"] = mask;
  nb::setattr(array, "__dict__", attributes);
  nb::setattr(array, "__class__", model.type());
  return array;
}

std::string_view metadata_value(const Field& field, std::string_view key) {
  const auto found = std::ranges::find(field.metadata, key, &Metadata::value_type::first);
  return found == field.metadata.end() ? std::string_view("") : found->second;
}

void append_list_shape(const Field& list, std::vector<int64_t>& shape) {
  if (metadata_value(list, "ARROW:extension:name") != "arrow.fixed_shape_tensor") {
    shape.push_back(list.shape.width);
    return;
  }
  const std::string_view description = metadata_value(list, "ARROW:extension:metadata");
  const nb::object lengths =
      nb::module_::import_("headrace.batch").attr("tensor_shape")(to_bytes(description), list.shape.width);
  for (const nb::handle length : lengths) shape.push_back(nb::cast<int64_t>(length));
}

}  // namespace

void import_numpy() {
  if (PyArray_ImportNumPyAPI() != 0) throw nb::python_error();
}

std::optional<NumpyColumn> NumpyColumn::of(const Field& field, bool is_for_tensors) {
  NumpyColumn column;
  const Field* leaf = &field;
  const std::string_view form = metadata_value(field, kFormKey);
  if (form == kFeatureMajorForm && field.shape.layout == Layout::FixedList) {
    column.features_ = field.shape.width;
    leaf = leaf->children.data();
  }
  if (leaf->shape.layout == Layout::List && (is_for_tensors || !form.empty())) {
    column.is_ragged_ = true;
    leaf = leaf->children.data();
  }
  for (; leaf->shape.layout == Layout::FixedList; leaf = leaf->children.data()) {
    append_list_shape(*leaf, column.row_shape_);
  }
  // What follows a colon is a time zone, and the values are in UTC.
  std::string_view format = std::string_view(leaf->format).substr(0, leaf->format.find(':'));
  if (const std::optional<NumberType> type = number_type_of(*leaf); type && is_for_tensors) format = format_of(*type);
  const auto* found = std::ranges::find(kDtypeOfFormat, format, [](const auto& entry) { return entry.first; });
  if (found == kDtypeOfFormat.end() || column.row_shape_.size() + (column.features_ > 0 ? 1 : 0) >= kMaxDimensions)
    return std::nullopt;
  column.dtype_ = dtype_named(found->second);
  column.is_date32_ = format == "tdD";
  return column;
}

nb::object NumpyColumn::convert(const Array& array, int64_t start, int64_t rows) const {
  std::array<npy_intp, kMaxDimensions> lengths;
  npy_intp* end = lengths.data();
  if (is_feature_major() && !is_ragged_) *end++ = features_;
  *end++ = rows;
  const Dimensions shape(lengths.data(), std::ranges::copy(row_shape_, end).out);

  const Rows outermost{.array = &array, .start = start, .count = rows};
  const Rows leaf = outermost.innermost();
  if (leaf.count == 0) return new_array(dtype_, shape);

  const Buffer& buffer = leaf.array->values;
  nb::object values;
  if (leaf.array->shape.layout == Layout::Bool) {
    values = new_array(dtype_, shape);
    bits_to_flags(buffer.data(), leaf.first(), leaf.count, data_of<uint8_t>(values));
  } else if (is_date32_) {
    values = new_array(dtype_, shape);
    std::copy_n(buffer.as<int32_t>() + leaf.first(), leaf.count, data_of<int64_t>(values));
  } else {
    values = view_of(buffer, leaf.first() * leaf.array->shape.width, dtype_, shape);
  }
  if (!outermost.has_null()) return values;

  const nb::object mask = new_array(dtype_of(NPY_BOOL), shape);
  mark_nulls(outermost, {data_of<uint8_t>(mask), static_cast<size_t>(leaf.count)});
  return masked(values, mask);
}

std::pair<nb::object, nb::object> NumpyColumn::convert_ragged(const Array& array, int64_t start, int64_t rows) const {
  Rows lists{.array = &array, .start = start, .count = rows};
  if (is_feature_major()) lists = lists.elements();
  std::array<npy_intp, 1> shape = {lists.count + 1};
  nb::object offsets = new_array(dtype_of(NPY_INT64), shape);
  const int64_t first = lists.array->offset_at(lists.start);
  with_offset_type(lists.array->shape.width, [&]<class Offset>(Offset) {
    const Offset* stored = lists.array->offsets.as<Offset>() + lists.first();
    std::transform(stored, stored + shape[0], data_of<int64_t>(offsets), [first](Offset at) { return at - first; });
  });
  return {convert(lists.array->children[0], first, data_of<int64_t>(offsets)[lists.count]), std::move(offsets)};
}

nb::object leading_trues(int64_t length, int64_t true_count) {
  std::array<npy_intp, 1> shape = {length};
  nb::object flags = new_array(dtype_of(NPY_BOOL), shape);
  std::fill_n(std::fill_n(data_of<uint8_t>(flags), true_count, 1), length - true_count, 0);
  return flags;
}

}  // namespace headrace::bindings
