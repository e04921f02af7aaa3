#include "headrace/format/parquet/thrift.h"

namespace headrace::parquet {
namespace {

constexpr int kMaxDepth = 32;

// Skipping is most of the work on a wide footer. The cursor goes by value, so that it stays in registers.
ByteCursor skip_container(ByteCursor cursor, ThriftType type, int depth);

[[gnu::always_inline]] inline void skip_value(ByteCursor& cursor, ThriftType type, int depth) {
  if (type >= ThriftType::I16 && type <= ThriftType::I64) {
    while (cursor.read<uint8_t>() >= 0x80) {
    }
  } else if (type == ThriftType::Binary) {
    cursor.take(cursor.varint());
  } else if (type != ThriftType::True && type != ThriftType::False) {
    cursor = skip_container(cursor, type, depth + 1);
  }
}

// Unlike a field, a boolean element takes a byte.
ThriftType element_type(unsigned bits) {
  const auto type = static_cast<ThriftType>(bits & 15);
  return type == ThriftType::True || type == ThriftType::False ? ThriftType::Byte : type;
}

ByteCursor skip_container(ByteCursor cursor, ThriftType type, int depth) {
  if (depth > kMaxDepth) corrupt("the metadata is damaged: it nests too deeply");
  if (type == ThriftType::Struct) {
    for (auto header = cursor.read<uint8_t>(); (header & 15) != 0; header = cursor.read<uint8_t>()) {
      if (header < 16) cursor.varint();
      skip_value(cursor, static_cast<ThriftType>(header & 15), depth);
    }
  } else if (type == ThriftType::List || type == ThriftType::Set) {
    const auto header = cursor.read<uint8_t>();
    const ThriftType elements = element_type(header);
    for (uint64_t left = header < 0xf0 ? header >> 4 : cursor.varint(); left > 0; --left)
      skip_value(cursor, elements, depth);
  } else if (type == ThriftType::Map) {
    uint64_t left = cursor.varint();
    const unsigned types = left == 0 ? 0 : cursor.read<uint8_t>();
    for (; left > 0; --left) {
      cursor = skip_container(cursor, element_type(types >> 4), depth + 1);
      cursor = skip_container(cursor, element_type(types), depth + 1);
    }
  } else if (type == ThriftType::Byte) {
    cursor.take(1);
  } else if (type == ThriftType::Double) {
    cursor.take(8);
  } else if (type == ThriftType::Uuid) {
    cursor.take(16);
  } else if (type >= ThriftType::I16 && type <= ThriftType::Binary) {
    skip_value(cursor, type, depth);
  } else {
    corrupt("the metadata is damaged: it holds an unknown type");
  }
  return cursor;
}

}  // namespace

void ThriftReader::skip(ThriftType type) { skip_value(cursor_, type, 0); }

}  // namespace headrace::parquet
