#include "headrace/format/mds/stored_values.h"

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>

#include "headrace/base/buffer_pool.h"
#include "headrace/base/error.h"
#include "headrace/column/inner_range.h"
#include "headrace/column/integer_types.h"
#include "headrace/format/jsonl/printer.h"

namespace headrace::mds {
namespace {

constexpr size_t kMaxRank = 63;

// Only what Streaming decodes to the same values.
bool fits_json(const Field& field) {
  constexpr std::string_view kScalarFormats = "nbuUcCsSiIlLfg";
  const Layout layout = field.shape.layout;
  if (layout == Layout::List || layout == Layout::FixedList || layout == Layout::Struct) {
    return std::ranges::all_of(field.children, fits_json);
  }
  return field.format.size() == 1 && kScalarFormats.find(field.format[0]) != std::string_view::npos;
}

template <class Number>
void append_number(Number number, std::string& out) {
  std::array<char, 32> text{};
  out.append(text.data(), std::to_chars(text.begin(), text.end(), number).ptr);
}

const NumberType* number_type_of(const Field& field) {
  const auto found = std::ranges::find(number_types(), field.format, &NumberType::format);
  return found == number_types().end() ? nullptr : &*found;
}

const NumberType* item_type_of(const Field& field) {
  return field.shape.layout == Layout::List ? number_type_of(field.children[0]) : nullptr;
}

/// The type of the numbers in a list, or in a struct of `data` and `shape`.
const NumberType* array_type_of(const Field& field) {
  const std::vector<Field>& parts = field.children;
  const bool is_tensor = field.shape.layout == Layout::Struct && parts.size() == 2 && parts[0].name == "data" &&
                         parts[1].name == "shape" && item_type_of(parts[1]) != nullptr &&
                         parts[1].children[0].format == "l";
  return item_type_of(is_tensor ? parts[0] : field);
}

/// A nest of fixed-size lists, which may have no level.
struct FixedShape {
  explicit FixedShape(const Field& field) : leaf(&field) {
    for (; leaf->shape.layout == Layout::FixedList; leaf = leaf->children.data()) {
      text += concat(text.empty() ? "" : ",", leaf->shape.width);
      count = std::min<int64_t>(count * leaf->shape.width, UINT32_MAX);
    }
  }

  const Field* leaf;
  std::string text;
  int64_t count = 1;
};

bool is_binary(const Field& field) { return field.shape.layout == Layout::Binary || field.format.starts_with("w:"); }

std::string usual_encoding(const Field& field) {
  const FixedShape fixed(field);
  const NumberType* number = fixed.leaf->format == "b" ? number_types().data() : number_type_of(*fixed.leaf);
  if (field.format == "l") return "int";
  if (number != nullptr && fixed.count > 0) {
    return fixed.text.empty() ? std::string(number->name) : concat("ndarray:", number->name, ":", fixed.text);
  }
  if (const NumberType* item = array_type_of(field)) return concat("ndarray:", item->name);
  if (is_binary(field)) return is_text(field) ? "str" : "bytes";
  return "json";
}

bool holds_numbers(const Column& column, const Field& field) {
  const FixedShape fixed(field);
  const Field& leaf = *fixed.leaf;
  const NumberType& number = *column.number;
  const bool is_count = is_time(leaf) && number.name.starts_with("int");
  const bool has_type = leaf.format == number.format || (leaf.format == "b" && number.name == "uint8") ||
                        (is_count && leaf.shape.width == number.width());
  return has_type && fixed.count * number.width() == column.size;
}

/// Nothing if the encoding cannot hold the type.
std::optional<Column> fit(const Field& field, const std::string& encoding) {
  const Column column(field.name, encoding);
  if (const NumberType* item = array_type_of(field); item != nullptr && column.is_variable_array()) {
    if (column.number != nullptr && column.number != item) return std::nullopt;
    return column.as_array(*item, field.shape.layout == Layout::List ? Coding::Vector : Coding::Tensor);
  }
  bool fits = field.format == column.field.format;
  if (encoding == "json") {
    fits = fits_json(field);
  } else if (column.coding == Coding::Numbers) {
    fits = holds_numbers(column, field);
  } else if (column.coding == Coding::Verbatim) {
    fits = is_text(column.field) ? is_text(field) : is_binary(field);
  } else if (column.coding == Coding::Items) {
    fits = field.shape.layout == Layout::List && field.children[0].shape.layout == Layout::Binary;
  }
  return fits ? std::optional(column) : std::nullopt;
}

/// Some rows of an array, none of them null.
struct Rows {
  Rows(const Array& of, int64_t first_row, int64_t rows) : array(&of), start(first_row), count(rows) {
    if (of.shape.layout == Layout::Null ? rows > 0 : !of.validity.empty() && of.count_nulls(start, count) > 0) {
      throw Error(ErrorKind::Usage, "it holds nulls, which MDS cannot store", "fill the nulls, or drop their rows");
    }
  }

  int64_t first() const { return array->offset + start; }
  Rows field(size_t index) const { return {array->children[index], first(), count}; }
  Rows items() const {
    const ByteRange inner = inner_range(*array, start, count);
    return {array->children[0], inner.offset, inner.size};
  }
  Rows leaves() const { return array->shape.layout == Layout::FixedList ? items().leaves() : *this; }
  Bytes numbers() const {
    return array->values.bytes().subspan(first() * array->shape.width, count * array->shape.width);
  }

  const Array* array;
  int64_t start;
  int64_t count;
};

void append_integer(uint64_t value, size_t bytes, std::string& out) {
  out.append(reinterpret_cast<const char*>(&value), bytes);
}

void append_array(const Column& column, const Rows& row, std::string& out) {
  const Rows data = (column.coding == Coding::Tensor ? row.field(0) : row).items();
  std::span<const int64_t> shape(&data.count, 1);
  if (column.coding == Coding::Tensor) {
    const Rows lengths = row.field(1).items();
    shape = {lengths.array->values.as<const int64_t>() + lengths.first(), static_cast<size_t>(lengths.count)};
  }
  int64_t count = 1;
  uint64_t bits = 1;
  bool is_valid = !shape.empty() && shape.size() <= kMaxRank;
  for (const int64_t length : shape) {
    is_valid = is_valid && length >= 0 && !__builtin_mul_overflow(count, length, &count);
    bits |= length;
  }
  if (!is_valid || count != data.count)
    fail(ErrorKind::Usage, "an array's shape does not fit its ", data.count, " values");
  const size_t length_bytes = std::bit_ceil<size_t>((std::bit_width(bits) + 7) / 8);
  if (column.has_prefix) append_integer(column.number->code, 1, out);
  append_integer(4 * shape.size() + std::countr_zero(length_bytes), 1, out);
  for (const int64_t length : shape) append_integer(length, length_bytes, out);
  out += as_text(data.numbers());
}

void append_items(const Column& column, const Rows& items, std::string& out) {
  if (column.has_prefix) append_integer(0, 4, out);
  append_integer(items.count, 4, out);
  const int64_t end = items.start + items.count;
  for (int64_t item = items.start; item < end; ++item) append_integer(items.array->bytes_at(item).size(), 4, out);
  for (int64_t item = items.start; item < end; ++item) out += as_text(items.array->bytes_at(item));
}

void append_value(const Column& column, const Rows& row, std::string& out) {
  switch (column.coding) {
    case Coding::IntegerText: append_number(load<int64_t>(row.numbers().data()), out); break;
    case Coding::FloatText: append_number(load<double>(row.numbers().data()), out); break;
    case Coding::Items: append_items(column, row.items(), out); break;
    default: append_array(column, row, out);
  }
}

}  // namespace

Column column_to_store(const Field& field, const std::optional<std::string>& encoding) {
  std::optional<Column> column;
  // A map may have changed the type under the metadata.
  for (const auto& [key, value] : field.metadata) {
    if (key == kEncodingKey && !encoding) column = fit(field, value);
  }
  if (!column) column = fit(field, encoding.value_or(usual_encoding(field)));
  const std::string opening = concat("column '", field.name, "': ");
  if (column && encoding && !column->is_known) {
    throw Error(ErrorKind::Usage, concat(opening, "the encoding '", *encoding, "' is unknown"),
                "bytes may be stored as bytes, jpeg, png, pil or pkl");
  }
  if (column) return *column;
  if (encoding) {
    throw Error(ErrorKind::Usage, concat(opening, "the encoding '", *encoding, "' cannot hold ", describe_type(field)),
                "cast the column, or leave its encoding out");
  }
  throw Error(ErrorKind::Unsupported, concat(opening, "MDS has no encoding for ", describe_type(field)),
              "cast the column to numbers or text, or name an encoding that suits it");
}

template <class Append>
void StoredValues::build(int64_t rows, const Append& append) {
  starts_.reserve(rows + 1);
  starts_.push_back(0);
  for (int64_t row = 0; row < rows; ++row) {
    append(row);
    starts_.push_back(std::ssize(built_));
  }
}

StoredValues::StoredValues(const Column& column, const Field& field, const Array& array) {
  if (column.encoding == "json" && !is_text(field)) {
    BufferPool pool;
    const jsonl::Printer printer(field, array, pool);
    GrowingBuffer text(pool);
    build(array.length, [&](int64_t row) {
      text.truncate(0);
      printer.append(row, text);
      built_ += as_text(text.bytes());
    });
    return;
  }
  const Rows rows = Rows(array, 0, array.length).leaves();
  if (column.coding != Coding::Numbers && column.coding != Coding::Verbatim) {
    build(array.length, [&](int64_t row) { append_value(column, {array, row, 1}, built_); });
  } else if (array.shape.layout == Layout::Binary) {
    shared_ = array.values.data();
    starts_.resize(array.length + 1);
    for (int64_t row = 0; row <= array.length; ++row) starts_[row] = array.offset_at(row);
  } else if (rows.array->shape.layout == Layout::Bool) {
    width_ = column.size.value_or(1);
    built_.resize(rows.count + BufferPool::kSlack);
    bits_to_flags(rows.array->values.data(), rows.first(), rows.count, reinterpret_cast<uint8_t*>(built_.data()));
  } else {
    width_ = column.size.value_or(array.shape.width);
    shared_ = rows.numbers().data();
  }
}

}  // namespace headrace::mds
