#pragma once

#include <bit>
#include <cstdint>
#include <string>
#include <string_view>

#include "headrace/base/byte_cursor.h"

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

inline constexpr int64_t kMaxVarintBytes = 10;

constexpr int64_t varint_size(uint64_t number) {
  return (static_cast<int64_t>(std::bit_width(number | 1)) * 9 + 64) / 64;
}

/// Of a sized field whose number is below 16.
constexpr int64_t sized_field_size(int64_t contents) { return 1 + varint_size(contents) + contents; }

/// These two return the end of what they wrote.
inline uint8_t* write_varint(uint8_t* to, uint64_t number) {
  for (; number >= 0x80; number >>= 7) *to++ = static_cast<uint8_t>(number | 0x80);
  *to = static_cast<uint8_t>(number);
  return to + 1;
}

inline uint8_t* start_sized_field(uint8_t* to, unsigned field, int64_t contents) {
  return write_varint(write_varint(to, field * 8 + static_cast<unsigned>(WireType::Sized)), contents);
}

inline void append_varint(std::string& message, uint64_t number) {
  const size_t start = message.size();
  message.resize(start + varint_size(number));
  write_varint(reinterpret_cast<uint8_t*>(&message[start]), number);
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
