#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "headrace/column/array.h"
#include "headrace/format/mds/columns.h"

// From Arrow values to stored ones. values.h goes the other way. Fields have no Arrow encodings.
namespace headrace::mds {

/// The field as a column of this encoding. By default, of the one it was read from, or else the one for its type.
/// It is an error if the encoding cannot hold the type.
Column column_to_store(const Field& field, const std::optional<std::string>& encoding);

/// One column's values as they are stored. They share the array's memory where they can, so it outlives them.
class StoredValues {
 public:
  /// The column is that of `column_to_store`.
  StoredValues(const Column& column, const Field& field, const Array& array);

  Bytes operator[](int64_t row) const {
    const uint8_t* bytes = shared_ != nullptr ? shared_ : as_bytes(built_).data();
    return starts_.empty() ? Bytes(bytes + row * width_, width_)
                           : Bytes(bytes + starts_[row], bytes + starts_[row + 1]);
  }

 private:
  template <class Append>
  void build(int64_t rows, const Append& append);

  const uint8_t* shared_ = nullptr;
  std::string built_;
  /// With the end of the last. Empty if the values have one width.
  std::vector<int64_t> starts_;
  int64_t width_ = 0;
};

}  // namespace headrace::mds
