#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "headrace/column/batch.h"
#include "headrace/format/example/message.h"

namespace headrace::example {

/// Refuses a schema with a type that features cannot hold exactly.
void check_writable(const Schema& schema);

/// Turns a batch's rows into records. A column is a feature, one of lists of lists is a feature list, a struct's
/// fields are "struct/field", and a null is left out. The one column kPayloadColumn is written as it is.
class RowEncoder {
 public:
  /// Its schema has passed `check_writable`, and outlives this.
  explicit RowEncoder(const Batch& batch);

  /// The size of a row's record.
  int64_t measure(int64_t row);
  /// Writes the row last measured, and perhaps 8 bytes more.
  void write(uint8_t* to) const;

 private:
  /// Some rows of an array of numbers or strings.
  struct Values {
    const Array* array = nullptr;
    int64_t start = 0;
    int64_t count = 0;
    /// Of the packed numbers, or of the strings with their tags.
    int64_t bytes = 0;
  };

  struct Column {
    std::string key;
    Kind kind = Kind::None;
    /// Of the values.
    const Field* type = nullptr;
    int depth = 0;
    Array array;
    /// The structs that it lies in.
    std::vector<Array> parents;
    // Of the row last measured: its features, and the size of its entry's value, or -1 if it is null.
    std::vector<Values> features;
    int64_t value_bytes = -1;

    bool has_steps() const { return depth == 2; }
    int64_t entry_bytes() const;
    int64_t feature_bytes(const Values& values) const;
    int64_t list_bytes(const Values& values) const;
    void measure(int64_t row);
    void add_feature(Values values);
    uint8_t* write_entry(uint8_t* to) const;
    uint8_t* write_feature(uint8_t* to, const Values& values) const;
  };

  void add_column(const Field& field, std::string key, const Array& array, std::vector<Array> parents);

  /// Feature lists come last.
  std::vector<Column> columns_;
  bool is_payload_;
  // Of the row last measured.
  Bytes payload_;
  int64_t features_bytes_ = 0;
  int64_t lists_bytes_ = 0;
};

}  // namespace headrace::example
