#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

#include "headrace/base/byte_writing.h"
#include "headrace/format/parquet/thrift.h"

namespace headrace::parquet {

/// Writes the compact protocol that ThriftReader describes. A struct's ids rise, by at most 15 at a time.
class ThriftWriter {
 public:
  std::string take() { return std::move(bytes_); }

  void integer(int64_t value) {
    append_varint(bytes_, (static_cast<uint64_t>(value) << 1) ^ static_cast<uint64_t>(value >> 63));
  }
  void text(std::string_view value) {
    append_varint(bytes_, value.size());
    bytes_ += value;
  }
  void verbatim(std::string_view encoded) { bytes_ += encoded; }

  void list(ThriftType elements, int64_t size) {
    nibbles(std::min<int64_t>(size, 15), elements);
    if (size >= 15) append_varint(bytes_, size);
  }

  /// Calls `write_fields`, and ends the struct.
  template <class WriteFields>
  void structure(const WriteFields& write_fields) {
    const int64_t outer_id = std::exchange(last_id_, 0);
    write_fields();
    bytes_ += '\0';
    last_id_ = outer_id;
  }

  /// Starts a field. Its value comes next.
  ThriftWriter& field(int64_t id, ThriftType type) {
    nibbles(id - std::exchange(last_id_, id), type);
    return *this;
  }

  /// For enums too.
  template <class Value>
  void i32(int64_t id, Value value) {
    field(id, ThriftType::I32).integer(static_cast<int64_t>(value));
  }
  void i64(int64_t id, int64_t value) { field(id, ThriftType::I64).integer(value); }

 private:
  void nibbles(int64_t high, ThriftType low) { bytes_ += static_cast<char>(high << 4 | static_cast<int64_t>(low)); }

  std::string bytes_;
  int64_t last_id_ = 0;
};

}  // namespace headrace::parquet
