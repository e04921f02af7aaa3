#include "headrace/format/example/column.h"

#include <algorithm>
#include <limits>

#include "headrace/base/utf8.h"
#include "headrace/column/integer_types.h"
#include "headrace/format/example/varints.h"

namespace headrace::example {
namespace {

/// Packed integers of up to this many bytes are not worth a call of the vector kernel.
constexpr int64_t kFewBytes = 10;

bool is_list(const Field& field) {
  return field.shape.layout == Layout::FixedList || (field.shape.layout == Layout::List && field.format != "+m");
}

/// False if a value does not fit.
template <class T>
bool narrow(std::span<const int64_t> values, uint8_t* to, T most = std::numeric_limits<T>::max()) {
  // The range is a power of two long, so a value outside it leaves a higher bit.
  const auto least = static_cast<uint64_t>(int64_t{std::numeric_limits<T>::min()});
  uint64_t bits = 0;
  for (size_t i = 0; i < values.size(); ++i) {
    bits |= static_cast<uint64_t>(values[i]) - least;
    store(to + i * sizeof(T), static_cast<T>(values[i]));
  }
  return bits <= static_cast<uint64_t>(most) - least;
}

bool narrow(std::span<const int64_t> values, const Field& type, uint8_t* to) {
  if (type.shape.layout == Layout::Bool) return narrow<uint8_t>(values, to, 1);
  return with_integer_type(type, [&]<class T>(T) { return narrow<T>(values, to); });
}

}  // namespace

Kind kind_of(const Field& value) {
  const std::string& format = value.format;
  if (value.shape.layout == Layout::Binary) return Kind::Bytes;
  if (format == "f" || format == "g") return Kind::Float;
  return format == "b" || is_integer(value) || is_time(value) ? Kind::Integer : Kind::None;
}

bool holds_payload(const Field& field) {
  return field.name == kPayloadColumn && field.shape.layout == Layout::Binary &&
         std::ranges::count(field.metadata, kFeatureMark, &Metadata::value_type::first) == 0;
}

const Field& innermost(const Field& field) {
  const Field* type = &field;
  while (is_list(*type)) type = type->children.data();
  return *type;
}

ColumnBuilder::ColumnBuilder(const Field& field, BufferPool& pool, int64_t rows, int64_t bytes)
    : pool_(&pool),
      kind_(kind_of(innermost(field))),
      levels_{{&field}},
      values_(pool),
      value_width_(kind_ == Kind::Bytes ? 1 : std::max(innermost(field).shape.width, 1)),
      wide_(pool) {
  while (is_list(*levels_.back().field)) levels_.push_back({levels_.back().field->children.data()});
  if (kind_ == Kind::Bytes || levels_.size() > 1) {
    levels_[0].ends.reserve(rows + 1);
    values_.plan(kind_ == Kind::Integer ? bytes * value_width_ * 5 / 8 : bytes);
  } else {
    values_.plan((rows + kFewBytes) * value_width_);
  }
}

void ColumnBuilder::append_feature(const Feature& feature) {
  if (levels_.size() == 1 && feature.kind == kind_ && append_usual_scalar(as_bytes(feature.values))) return;
  const int64_t count = add_values(feature);
  // As in TensorFlow, a feature without values is a missing one, unless its length may vary.
  if (count == 0 && (feature.kind == Kind::None || levels_[0].field->shape.layout != Layout::List)) {
    append_null();
  } else {
    group(0, count);
  }
}

bool ColumnBuilder::append_usual_scalar(Bytes list) {
  constexpr uint8_t kPackedTag = 8 + static_cast<uint8_t>(protobuf::WireType::Sized);
  if (list.size() < 3 || list.size() > 2 + sizeof(uint64_t) || list[0] != kPackedTag || list[1] != list.size() - 2)
    return false;
  ByteCursor packed(list.subspan(2));
  if (kind_ == Kind::Float && value_width_ == sizeof(float) && packed.remaining() == sizeof(float)) {
    *values_.extend<float>(1) = packed.read<float>();
  } else if (kind_ == Kind::Integer && value_width_ == sizeof(int64_t)) {
    const uint64_t value = packed.varint();
    if (packed.remaining() > 0) return false;
    *values_.extend<uint64_t>(1) = value;
  } else {
    return false;
  }
  ++levels_[0].length;
  return true;
}

void ColumnBuilder::append_steps(std::string_view feature_list) {
  if (levels_.size() == 1) {
    for_each_step(feature_list, [&](const Feature& step) {
      if (step.kind != Kind::None) refuse("is a feature list");
    });
    append_null();
    return;
  }
  const int64_t before = levels_[1].length;
  for_each_step(feature_list, [&](const Feature& step) { group(1, add_values(step)); });
  close_list(levels_[0], levels_[1].length - before);
}

void ColumnBuilder::append_payload(std::string_view record) {
  add_string(record);
  ++levels_[0].length;
}

void ColumnBuilder::append_null() {
  if (!levels_[0].field->nullable) refuse("is missing");
  null_rows_.push_back(levels_[0].length);
  int64_t count = 1;
  for (Level& level : levels_) {
    level.length += count;
    const Shape shape = level.field->shape;
    if (shape.layout == Layout::List || shape.layout == Layout::Binary) {
      level.ends.insert(level.ends.end(), count, level.ends.back());
      return;
    }
    if (shape.layout == Layout::FixedList) count *= shape.width;
  }
  std::fill_n(values_.extend(count * value_width_), count * value_width_, 0);
}

int64_t ColumnBuilder::add_values(const Feature& feature) {
  if (feature.values.empty()) return 0;
  if (feature.kind != kind_) refuse(concat("holds ", describe(feature.kind)));
  int64_t count = 0;
  if (kind_ == Kind::Bytes) {
    const auto add = [&](std::string_view text) {
      add_string(text);
      ++count;
    };
    feature.for_each_value(add, [](uint64_t) {});
  } else {
    count = kind_ == Kind::Float ? add_floats(feature) : add_integers(feature);
  }
  levels_.back().length += count;
  return count;
}

int64_t ColumnBuilder::add_integers(const Feature& feature) {
  // TFDS stores the bits of a uint64.
  const bool is_wide = value_width_ == sizeof(int64_t);
  GrowingBuffer& into = is_wide ? values_ : wide_;
  wide_.truncate(0);
  const int64_t start = into.size();
  auto* values = into.extend<uint64_t>(std::ssize(feature.values));
  int64_t count = 0;
  const auto add_packed = [&](std::string_view packed) {
    if (std::ssize(packed) > kFewBytes) {
      count += decode_varints(as_bytes(packed), values + count);
    } else {
      for (ByteCursor cursor(as_bytes(packed)); cursor.remaining() > 0;) values[count++] = cursor.varint();
    }
  };
  feature.for_each_value(add_packed, [&](uint64_t value) { values[count++] = value; });
  into.truncate(start + count * int64_t{sizeof(int64_t)});
  const std::span integers(reinterpret_cast<const int64_t*>(values), count);
  if (!is_wide && !narrow(integers, *levels_.back().field, values_.extend(count * value_width_))) {
    const auto [least, most] = std::ranges::minmax(integers);
    refuse(least == most ? concat("holds ", most) : concat("holds integers from ", least, " to ", most));
  }
  return count;
}

int64_t ColumnBuilder::add_floats(const Feature& feature) {
  const int64_t start = values_.size();
  const auto add_packed = [&](std::string_view packed) {
    const uint8_t* from = as_bytes(packed).data();
    if (value_width_ == sizeof(float)) {
      values_.append(from, std::ssize(packed));
      return;
    }
    auto* to = values_.extend<double>(std::ssize(packed) / 4);
    for (size_t i = 0; i < packed.size() / 4; ++i) to[i] = load<float>(from + 4 * i);
  };
  feature.for_each_value(add_packed, [&](uint64_t bits) { add_packed({reinterpret_cast<const char*>(&bits), 4}); });
  return (values_.size() - start) >> std::countr_zero(static_cast<uint64_t>(value_width_));
}

void ColumnBuilder::add_string(std::string_view text) {
  Level& level = levels_.back();
  if ((level.field->format[0] | ' ') == 'u' && !is_utf8(text)) {
    refuse("is not valid UTF-8");
  }
  values_.append(as_bytes(text).data(), std::ssize(text));
  level.ends.push_back(values_.size());
}

void ColumnBuilder::group(size_t top, int64_t count) {
  if (top + 1 == levels_.size()) {
    if (count != 1) refuse(concat("has ", count, " values"));
    return;
  }
  // Features are flat, so the lists within the outermost must have a fixed size.
  for (size_t depth = levels_.size() - 2; depth > top; --depth) {
    const Shape shape = levels_[depth].field->shape;
    if (count == 0) break;
    if (shape.layout != Layout::FixedList || shape.width == 0 || count % shape.width != 0) {
      refuse(concat("is a flat list of ", count));
    }
    count /= shape.width;
    levels_[depth].length += count;
  }
  close_list(levels_[top], count);
}

void ColumnBuilder::close_list(Level& level, int64_t count) const {
  if (level.field->shape.layout == Layout::List) {
    level.ends.push_back(level.ends.back() + count);
  } else if (count != level.field->shape.width) {
    refuse(concat("has ", count, " values"));
  }
  ++level.length;
}

void ColumnBuilder::refuse(std::string_view found) const {
  const Field& field = *levels_[0].field;
  throw Error(ErrorKind::Corrupt, concat("'", field.name, "' ", found, ", but its column is ", describe_type(field)),
              "if the record is right, give the column's type with schema=");
}

void ColumnBuilder::truncate(int64_t rows) {
  while (!null_rows_.empty() && null_rows_.back() >= rows) null_rows_.pop_back();
  int64_t count = rows;
  for (Level& level : levels_) {
    level.length = count;
    const Shape shape = level.field->shape;
    if (shape.layout == Layout::List || shape.layout == Layout::Binary) {
      level.ends.resize(count + 1);
      count = level.ends.back();
    } else if (shape.layout == Layout::FixedList) {
      count *= shape.width;
    }
  }
  values_.truncate(count * value_width_);
}

Array ColumnBuilder::finish() {
  Array result;
  Array* array = &result;
  for (const Level& level : levels_) {
    if (&level != levels_.data()) array = &array->children.emplace_back();
    array->shape = level.field->shape;
    array->length = level.length;
    if (array->shape.layout != Layout::List && array->shape.layout != Layout::Binary) continue;
    with_offset_type(array->shape.width, [&]<class Offset>(Offset) {
      if (level.ends.back() > std::numeric_limits<Offset>::max()) refuse("is too large");
      array->offsets = pool_->allocate(std::ssize(level.ends) * array->shape.width);
      std::ranges::transform(level.ends, array->offsets.as<Offset>(),
                             [](int64_t end) { return static_cast<Offset>(end); });
    });
  }
  BitmapBuilder bits(*pool_);
  if (array->shape.layout == Layout::Bool) {
    bits.append_flags(values_.data(), values_.size());
    array->values = bits.finish();
  } else if (kind_ != Kind::None) {
    array->values = values_.finish();
  }
  if (null_rows_.empty() || !result.shape.has_validity()) return result;
  std::vector<uint8_t> is_valid(result.length, 1);
  for (const int64_t row : null_rows_) is_valid[row] = 0;
  bits.append_flags(is_valid.data(), result.length);
  result.validity = bits.finish();
  return result;
}

}  // namespace headrace::example
