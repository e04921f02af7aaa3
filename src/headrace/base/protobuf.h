#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "headrace/base/byte_cursor.h"
#include "headrace/base/byte_writing.h"

// The wire format of protocol buffers. A message is fields in any order, each after a varint of 8 × number + type.
namespace headrace::protobuf {

enum class WireType : uint8_t { Varint = 0, Fixed64 = 1, Sized = 2, Fixed32 = 5 };

struct Value {
  WireType type = WireType::Varint;
  uint64_t number = 0;
  /// Of a string, a message or packed numbers.
  std::string_view bytes;
};

/// Calls `action(field's number, value)`.
template <class Action>
void for_each_field(std::string_view message, const Action& action) {
  for (ByteCursor cursor(as_bytes(message)); cursor.remaining() > 0;) {
    const uint64_t tag = cursor.varint();
    Value value{.type = static_cast<WireType>(tag & 7)};
    if (value.type == WireType::Sized) {
      value.bytes = as_text(cursor.take(cursor.varint()));
    } else if (value.type == WireType::Varint) {
      value.number = cursor.varint();
    } else if (value.type == WireType::Fixed32) {
      value.number = cursor.read<uint32_t>();
    } else if (value.type == WireType::Fixed64) {
      value.number = cursor.read<uint64_t>();
    } else {
      corrupt("it is not a protocol buffer");
    }
    action(tag >> 3, value);
  }
}

/// Of a sized field whose number is below 16.
constexpr int64_t sized_field_size(int64_t contents) { return 1 + varint_size(contents) + contents; }

/// Returns the end of what it wrote.
inline uint8_t* start_sized_field(uint8_t* to, unsigned field, int64_t contents) {
  return write_varint(write_varint(to, field * 8 + static_cast<unsigned>(WireType::Sized)), contents);
}

inline void append_field(std::string& message, unsigned field, uint64_t number) {
  append_varint(message, uint64_t{field} * 8);
  append_varint(message, number);
}

inline void append_field(std::string& message, unsigned field, std::string_view bytes) {
  append_varint(message, field * 8 + static_cast<unsigned>(WireType::Sized));
  append_varint(message, bytes.size());
  message += bytes;
}

}  // namespace headrace::protobuf
