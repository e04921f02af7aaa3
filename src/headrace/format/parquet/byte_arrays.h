#pragma once

#include <cstdint>
#include <span>

#include "headrace/base/byte_cursor.h"
#include "headrace/column/view_builder.h"

// PLAIN byte arrays, each after its 32-bit size, as data pages and dictionary pages hold them.
namespace headrace::parquet {

/// Appends the next `count` and moves the cursor past them.
void read_byte_arrays(ByteCursor& cursor, int64_t count, ArrayBuilder& into);
/// The same, with a cursor over `page`.
void view_byte_arrays(const Buffer& page, ByteCursor& cursor, int64_t count, ViewBuilder& into);
void skip_byte_arrays(ByteCursor& cursor, int64_t count);

/// A dictionary page of byte arrays, read where it lies: its entries may be whole images.
class ByteArrayDictionary {
 public:
  ByteArrayDictionary(Buffer page, int64_t size, BufferPool& pool);

  /// These take at most kSlab indices, which are in range.
  void append(std::span<const uint32_t> indices, ArrayBuilder& into) const;
  void view(std::span<const uint32_t> indices, ViewBuilder& into) const;

 private:
  void locate(std::span<const uint32_t> indices, uint32_t* starts, uint32_t* sizes) const;

  Buffer page_;
  /// How far the page's memory may be read.
  int64_t readable_;
  uint32_t longest_ = 0;
  /// Where each entry's bytes start, and where those of one more would. Empty if all have the same size.
  Buffer starts_;
};

}  // namespace headrace::parquet
