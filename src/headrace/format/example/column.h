#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "headrace/base/growing_buffer.h"
#include "headrace/column/array.h"
#include "headrace/format/example/message.h"

namespace headrace::example {

/// The kind of feature that holds values of this type, which is not a list. None if there is none.
Kind kind_of(const Field& value);

/// Whether the column is the whole record, and not a feature.
bool holds_payload(const Field& field);

/// The type of the values, within any lists.
const Field& innermost(const Field& field);

/// Builds an array from features, a row at a time. Unlike an ArrayBuilder it can take rows back, since a record may
/// turn out to be bad after some of its columns. The field and the pool outlive it.
class ColumnBuilder {
 public:
  /// About `bytes` of the records are this column's.
  ColumnBuilder(const Field& field, BufferPool& pool, int64_t rows, int64_t bytes);

  void append_feature(const Feature& feature);
  void append_steps(std::string_view feature_list);
  void append_payload(std::string_view record);
  void append_null();
  /// Also drops what an error left of a row.
  void truncate(int64_t rows);
  Array finish();

 private:
  /// The column's type, or one within its lists.
  struct Level {
    const Field* field = nullptr;
    int64_t length = 0;
    /// Of lists or strings, after a zero.
    std::vector<int64_t> ends{0};
  };

  /// False unless it is one packed number, for a column of the type that it is stored as.
  bool append_usual_scalar(Bytes list);
  /// These return how many values they added to the last level.
  int64_t add_values(const Feature& feature);
  int64_t add_integers(const Feature& feature);
  int64_t add_floats(const Feature& feature);
  void add_string(std::string_view text);
  /// Makes one item of level `top` of the last `count` values.
  void group(size_t top, int64_t count);
  /// Makes one list of the last `count` items of the next level.
  void close_list(Level& level, int64_t count) const;
  [[noreturn]] void refuse(std::string_view found) const;

  BufferPool* pool_;
  Kind kind_;
  std::vector<Level> levels_;
  /// A byte for each Boolean.
  GrowingBuffer values_;
  int64_t value_width_;
  /// Integers that have yet to be narrowed.
  GrowingBuffer wide_;
  std::vector<int64_t> null_rows_;
};

}  // namespace headrace::example
