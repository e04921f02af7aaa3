#pragma once

#include <cstdint>
#include <optional>

#include "headrace/base/buffer_pool.h"
#include "headrace/format/parquet/metadata.h"
#include "headrace/format/parquet/thrift_window.h"

namespace headrace::parquet {

/// A page that has been found, but not read.
struct PageLocation {
  PageHeader header;
  int64_t offset = 0;
  ByteRange body;
};

/// A page's bytes, checked and decompressed.
struct Page {
  /// Version 2 keeps its levels apart from the rest, uncompressed.
  Buffer levels;
  Buffer rest;
  /// False if anyone may yet check these bytes against a checksum.
  bool may_share = false;
};

/// Walks a column chunk: a dictionary page or none, then data pages, each after its header.
/// A small chunk is read whole and a large one page by page, so a row group of any size takes little memory.
class PageReader {
 public:
  /// A chunk up to this size is read in one piece.
  static constexpr int64_t kSmallChunk = 256 * kKiB;

  PageReader(const ChunkMetadata& chunk, ByteSource& source, BufferPool& pool);

  /// Tells the source what a new reader's first peek will read.
  static void announce_first_peek(const ChunkMetadata& chunk, ByteSource& source);

  /// The next data page that holds anything, or null at the end. Good until the next call that moves on.
  const PageLocation* peek();
  /// Known after the first peek.
  const std::optional<PageLocation>& dictionary() const { return dictionary_; }

  /// These move past the page that peek gave.
  void skip();
  Page read();
  /// Goes to the page at this offset.
  void seek(int64_t offset);

  Page read_dictionary(const PageLocation& dictionary);

 private:
  ByteRange read_for(ByteRange body) const;
  Page unwrap(const PageLocation& location, const Buffer& stored);

  ByteSource& source_;
  BufferPool& pool_;
  Codec codec_;
  ThriftWindow window_;
  int64_t position_;
  std::optional<PageLocation> next_;
  std::optional<PageLocation> dictionary_;
};

}  // namespace headrace::parquet
