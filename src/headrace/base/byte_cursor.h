#pragma once

#include <cstdint>

#include "headrace/base/bytes.h"
#include "headrace/base/error.h"

namespace headrace {

/// Thrown when a ByteCursor runs out. A parser that holds only a prefix of its input catches it and reads more.
class EndOfBytes : public Error {
 public:
  EndOfBytes() : Error(ErrorKind::Corrupt, "the data ends too early") {}
};

/// Reads untrusted bytes from front to back, checking every step. It does not own them.
class ByteCursor {
 public:
  ByteCursor() = default;
  explicit ByteCursor(Bytes bytes) : position_(bytes.data()), end_(bytes.data() + bytes.size()) {}

  const uint8_t* position() const { return position_; }
  int64_t remaining() const { return end_ - position_; }
  Bytes rest() const { return {position_, end_}; }

  Bytes take(uint64_t size) {
    if (size > static_cast<uint64_t>(remaining())) [[unlikely]] {
      ran_out();
    }
    const Bytes taken(position_, size);
    position_ += size;
    return taken;
  }

  template <class T>
  T read() {
    return load<T>(take(sizeof(T)).data());
  }

  /// An unsigned LEB128 integer.
  uint64_t varint() {
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64; shift += 7) {
      const auto byte = read<uint8_t>();
      value |= uint64_t{byte & 0x7fU} << shift;
      if (byte < 0x80) return value;
    }
    corrupt("an integer is longer than 64 bits");
  }

  int64_t zigzag() {
    const uint64_t value = varint();
    return static_cast<int64_t>((value >> 1) ^ (0 - (value & 1)));
  }

 private:
  [[noreturn, gnu::cold, gnu::noinline]] static void ran_out() { throw EndOfBytes(); }

  const uint8_t* position_ = nullptr;
  const uint8_t* end_ = nullptr;
};

}  // namespace headrace
