#pragma once

#include <cstdint>
#include <string_view>

#include "headrace/base/byte_cursor.h"

namespace headrace::parquet {

enum class ThriftType : uint8_t {
  Stop,
  True,
  False,
  Byte,
  I16,
  I32,
  I64,
  Double,
  Binary,
  List,
  Set,
  Map,
  Struct,
  Uuid
};

struct ThriftField {
  int64_t id = 0;
  ThriftType type = ThriftType::Stop;
};

/// Reads Thrift's compact protocol, making no object for what is skipped.
///
/// A field starts with a byte that holds the distance from the last id and the type, which for a boolean is its value.
/// Integers are zigzag varints, and strings follow their size. A list starts with its size and its elements' type.
class ThriftReader {
 public:
  explicit ThriftReader(Bytes bytes) : start_(bytes.data()), cursor_(bytes) {}

  int64_t consumed() const { return cursor_.position() - start_; }

  /// Moves `field` on to the struct's next. False at its end.
  bool next(ThriftField& field) {
    const auto header = cursor_.read<uint8_t>();
    field.type = static_cast<ThriftType>(header & 15);
    if (field.type == ThriftType::Stop) return false;
    field.id = header >= 16 ? field.id + (header >> 4) : static_cast<int16_t>(cursor_.zigzag());
    return true;
  }

  /// Calls `read(field)` for each field of a struct, which must read or skip it.
  template <class Read>
  void fields(const Read& read) {
    for (ThriftField field; next(field);) read(field);
  }

  template <class Read>
  void fields(ThriftField parent, const Read& read) {
    require(parent.type == ThriftType::Struct);
    fields(read);
  }

  int64_t integer(ThriftField field) {
    if (field.type == ThriftType::Byte) return cursor_.read<int8_t>();
    require(field.type >= ThriftType::I16 && field.type <= ThriftType::I64);
    return cursor_.zigzag();
  }

  /// An integer that may not be negative, or too large to add to others.
  int64_t count(ThriftField field) {
    const int64_t value = integer(field);
    const int64_t limit = field.type == ThriftType::I64 ? int64_t{1} << 48 : INT32_MAX;
    if (value < 0 || value > limit) corrupt("the metadata is damaged: it holds a size of ", value);
    return value;
  }

  static bool boolean(ThriftField field) { return field.type == ThriftType::True; }

  std::string_view text(ThriftField field) {
    require(field.type == ThriftType::Binary);
    return as_text(cursor_.take(cursor_.varint()));
  }

  /// Starts a list, and returns its size.
  int64_t list(ThriftField field) {
    require(field.type == ThriftType::List);
    return static_cast<int64_t>(list_header().size);
  }
  int64_t list_integer() { return cursor_.zigzag(); }

  void skip(ThriftField field) { skip(field.type); }
  void skip(ThriftType type);

 private:
  struct ListHeader {
    ThriftType elements;
    uint32_t size;
  };

  static void require(bool is_expected_type) {
    if (!is_expected_type) corrupt("the metadata is damaged: a field has the wrong type");
  }

  ListHeader list_header() {
    const auto header = cursor_.read<uint8_t>();
    return {static_cast<ThriftType>(header & 15),
            static_cast<uint32_t>(header < 0xf0 ? header >> 4 : cursor_.varint())};
  }

  const uint8_t* start_;
  ByteCursor cursor_;
};

}  // namespace headrace::parquet
