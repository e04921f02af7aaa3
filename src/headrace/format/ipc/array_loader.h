#pragma once

#include <cstdint>
#include <map>

#include "headrace/base/buffer_pool.h"
#include "headrace/base/byte_source.h"
#include "headrace/column/array.h"
#include "headrace/format/ipc/batch_layout.h"

namespace headrace::ipc {

/// The values of each dictionary-encoded field, without encodings of their own.
using DictionaryValues = std::map<const Field*, Array>;

/// Reads and checks rows of one stored array. Uncompressed, it reads only those rows' bytes, and values stay where
/// the source has them. Offsets and bitmaps are copied, so that they start at zero.
class ArrayLoader {
 public:
  /// BatchLayout::pass has accepted the array at `position`.
  ArrayLoader(const BatchLayout& layout, BatchLayout::Position position, const DictionaryValues& dictionaries,
              ByteSource& source, BufferPool& pool)
      : layout_(layout), position_(position), dictionaries_(dictionaries), source_(source), pool_(pool) {}

  Array load(const Field& field, int64_t start, int64_t count);

  /// Whether loading a few rows costs as much as loading all.
  static bool loads_whole(const Field& field, const BatchLayout& layout);

 private:
  Array load_whole(const Field& field) { return load(field, 0, layout_.nodes[position_.node].length); }
  void load_ragged(const Field& field, int64_t start, Array& array);
  void load_views(int64_t start, Array& array);
  void load_union(const Field& field, int64_t start, Array& array);

  /// Each of these takes the next buffer.
  Buffer read_bytes(std::optional<ByteRange> part);
  Buffer read_bits(int64_t start, int64_t count);
  Buffer read_values(int64_t start, int64_t count, int64_t width, std::string_view format = "i");

  const BatchLayout& layout_;
  BatchLayout::Position position_;
  const DictionaryValues& dictionaries_;
  ByteSource& source_;
  BufferPool& pool_;
};

}  // namespace headrace::ipc
