#include "headrace/format/example/encoder.h"

#include <algorithm>
#include <functional>
#include <set>

#include "headrace/column/inner_range.h"
#include "headrace/column/integer_types.h"
#include "headrace/format/example/column.h"
#include "headrace/format/shard_writer.h"

namespace headrace::example {
namespace {

using protobuf::sized_field_size;
using protobuf::start_sized_field;

int list_depth(const Field& field) { return &innermost(field) == &field ? 0 : 1 + list_depth(field.children[0]); }

void check_column(const Field& field, const std::string& key, std::set<std::string>& keys) {
  if (field.shape.layout == Layout::Struct) {
    for (const Field& child : field.children) check_column(child, concat(key, "/", child.name), keys);
    return;
  }
  if (!keys.insert(key).second) fail(ErrorKind::Usage, "two columns would be the feature '", key, "'");
  const Field& value = innermost(field);
  const bool is_other_float = value.format == "g" || value.format == "e";
  if (!is_other_float && list_depth(field) <= 2 && (kind_of(value) != Kind::None || value.format == "n")) return;
  throw Error(ErrorKind::Usage,
              concat("column '", key, "' is ", describe_type(field), ", which a tf.Example cannot hold"),
              is_other_float ? "its only floats are float32: cast the column to that"
                             : "it holds integers, float32, strings, bytes, and lists of those up to two deep");
}

/// Passes `state` through `action` with each of some integers.
/// The state is a value, so that it stays in a register while bytes are written.
template <class State, class Action>
[[gnu::flatten]] State fold_integers(const Field& type, const Array& array, int64_t start, int64_t count, State state,
                                     const Action& action) {
  if (array.shape.layout == Layout::Bool) {
    for (int64_t i = 0; i < count; ++i)
      state = action(state, get_bit(array.values.data(), array.offset + start + i) ? 1 : 0);
    return state;
  }
  with_integer_type(type, [&]<class T>(T) {
    for (const T value : std::span(array.values.as<T>() + array.offset + start, count))
      state = action(state, static_cast<uint64_t>(value));
  });
  return state;
}

/// Without a branch on the size of a small number, which for token ids is as good as random. It writes 4 bytes.
uint8_t* write_small_varint(uint8_t* to, uint32_t number) {
  const int64_t size = varint_size(number);
  uint32_t bytes = (number & 0x3fff) | ((number << 2) & 0x3fff0000);
  bytes = (bytes & 0x007f007f) | ((bytes << 1) & 0x7f007f00);
  store(to, bytes | (0x00808080U >> (32 - 8 * size)));
  return to + size;
}

}  // namespace

void check_writable(const Schema& schema) {
  std::set<std::string> keys;
  for (const Field& field : schema.fields) check_column(field, field.name, keys);
}

RowEncoder::RowEncoder(const Batch& batch)
    : is_payload_(batch.schema->fields.size() == 1 && holds_payload(batch.schema->fields[0])) {
  for (size_t index = 0; index < batch.schema->fields.size(); ++index) {
    const Field& field = batch.schema->fields[index];
    add_column(field, field.name, batch.column(index), {});
  }
  std::ranges::stable_sort(columns_, {}, &Column::has_steps);
}

void RowEncoder::add_column(const Field& field, std::string key, const Array& array, std::vector<Array> parents) {
  if (field.shape.layout == Layout::Struct) {
    parents.push_back(array);
    for (size_t i = 0; i < field.children.size(); ++i) {
      const Field& child = field.children[i];
      add_column(child, concat(key, "/", child.name), array.children[i].slice(array.offset, array.length), parents);
    }
  } else if (field.shape.layout != Layout::Null) {
    const Field& value = innermost(field);
    columns_.push_back({std::move(key), kind_of(value), &value, list_depth(field), array, std::move(parents)});
  }
}

int64_t RowEncoder::measure(int64_t row) {
  if (is_payload_) {
    if (!columns_[0].array.is_valid(row)) fail(ErrorKind::Usage, "column '", kPayloadColumn, "' has a null");
    payload_ = columns_[0].array.bytes_at(row);
    return std::ssize(payload_);
  }
  features_bytes_ = lists_bytes_ = 0;
  for (Column& column : columns_) {
    column.measure(row);
    if (column.value_bytes < 0) continue;
    (column.has_steps() ? lists_bytes_ : features_bytes_) += sized_field_size(column.entry_bytes());
  }
  const int64_t size = sized_field_size(features_bytes_) + (lists_bytes_ > 0 ? sized_field_size(lists_bytes_) : 0);
  kWrittenRecordBytes.check(size);
  return size;
}

void RowEncoder::write(uint8_t* to) const {
  if (is_payload_) {
    copy_bytes(to, payload_.data(), std::ssize(payload_));
    return;
  }
  to = start_sized_field(to, 1, features_bytes_);
  bool is_in_lists = false;
  for (const Column& column : columns_) {
    if (column.value_bytes < 0) continue;
    if (column.has_steps() && !std::exchange(is_in_lists, true)) to = start_sized_field(to, 2, lists_bytes_);
    to = column.write_entry(to);
  }
}

int64_t RowEncoder::Column::entry_bytes() const {
  return sized_field_size(std::ssize(key)) + sized_field_size(value_bytes);
}

int64_t RowEncoder::Column::list_bytes(const Values& values) const {
  return kind == Kind::Bytes || values.count == 0 ? values.bytes : sized_field_size(values.bytes);
}

int64_t RowEncoder::Column::feature_bytes(const Values& values) const {
  return kind == Kind::None ? 0 : sized_field_size(list_bytes(values));
}

void RowEncoder::Column::measure(int64_t row) {
  features.clear();
  value_bytes = -1;
  if (!array.is_valid(row) || !std::ranges::all_of(parents, [&](const Array& parent) { return parent.is_valid(row); }))
    return;
  const auto within = [&](const Array& list, int64_t at) {
    const auto [start, count] = inner_range(list, at, 1);
    const Values elements{list.children.data(), start, count};
    if (elements.array->count_nulls(elements.start, elements.count) > 0) {
      fail(ErrorKind::Usage, "column '", key, "' has a null within a list, which a tf.Example cannot hold");
    }
    return elements;
  };
  const Values outer = depth == 0 ? Values{&array, row, 1} : within(array, row);
  if (!has_steps()) {
    add_feature(outer);
    value_bytes = feature_bytes(features[0]);
    return;
  }
  value_bytes = 0;
  for (int64_t step = outer.start; step < outer.start + outer.count; ++step) {
    add_feature(within(*outer.array, step));
    value_bytes += sized_field_size(feature_bytes(features.back()));
  }
}

void RowEncoder::Column::add_feature(Values values) {
  int64_t bytes = 0;
  if (kind == Kind::Float) {
    bytes = values.count * int64_t{sizeof(float)};
  } else if (kind == Kind::Bytes) {
    for (int64_t i = 0; i < values.count; ++i)
      bytes += sized_field_size(std::ssize(values.array->bytes_at(values.start + i)));
  } else if (kind == Kind::Integer) {
    const auto fold = [&](auto state, const auto& action) {
      return fold_integers(*type, *values.array, values.start, values.count, state, action);
    };
    bytes = fold(bytes, [](int64_t sum, uint64_t value) { return sum + varint_size(value); });
    if (type->format[0] == 'L' && fold(uint64_t{0}, std::bit_or<>()) > INT64_MAX) {
      throw Error(ErrorKind::Usage, concat("column '", key, "' has a value too large for a tf.Example's int64"),
                  "view the column as int64");
    }
  }
  values.bytes = bytes;
  features.push_back(values);
}

uint8_t* RowEncoder::Column::write_entry(uint8_t* to) const {
  to = start_sized_field(to, 1, entry_bytes());
  to = std::ranges::copy(as_bytes(key), start_sized_field(to, 1, std::ssize(key))).out;
  to = start_sized_field(to, 2, value_bytes);
  for (const Values& values : features) {
    if (has_steps()) to = start_sized_field(to, 1, feature_bytes(values));
    if (kind != Kind::None) to = write_feature(to, values);
  }
  return to;
}

uint8_t* RowEncoder::Column::write_feature(uint8_t* to, const Values& values) const {
  const Array& from = *values.array;
  to = start_sized_field(to, static_cast<unsigned>(kind), list_bytes(values));
  if (kind == Kind::Bytes) {
    for (int64_t i = 0; i < values.count; ++i) {
      const Bytes bytes = from.bytes_at(values.start + i);
      to = std::ranges::copy(bytes, start_sized_field(to, 1, std::ssize(bytes))).out;
    }
    return to;
  }
  if (values.count == 0) return to;
  to = start_sized_field(to, 1, values.bytes);
  if (kind == Kind::Float) {
    return std::copy_n(from.values.data() + (from.offset + values.start) * sizeof(float), values.bytes, to);
  }
  return fold_integers(*type, from, values.start, values.count, to, [](uint8_t* at, uint64_t value) {
    return value < (1U << 28) ? write_small_varint(at, static_cast<uint32_t>(value)) : write_varint(at, value);
  });
}

}  // namespace headrace::example
