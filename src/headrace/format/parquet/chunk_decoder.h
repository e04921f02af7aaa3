#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include "headrace/format/parquet/hybrid.h"
#include "headrace/format/parquet/page_index.h"
#include "headrace/format/parquet/page_reader.h"
#include "headrace/format/parquet/values.h"

namespace headrace::parquet {

/// What a leaf's reader is opened on. All of it outlives the reader.
struct ChunkInput {
  const Leaf& leaf;
  const ChunkMetadata& chunk;
  PageIndex& index;
  ByteSource& source;
  BufferPool& pool;
};

/// Opens a chunk's data pages in turn, as decoders of levels and of values. The dictionary is read only if a page
/// needs it.
class ChunkDecoder {
 public:
  explicit ChunkDecoder(const ChunkInput& input);

  const Leaf& leaf() const { return leaf_; }
  BufferPool& pool() const { return pool_; }

  /// Opens the next page, and returns its count of levels: 0 at the end of the chunk.
  int64_t open_page();
  /// Frees the open page's memory for the next column to use while it is in cache.
  void close_page();

  /// Passes whole pages without reading them, from `row`, where the next page starts, to at most `target`.
  /// Returns the row reached.
  int64_t skip_pages(int64_t row, int64_t target);
  /// Jumps to a page that is known to start after `row` and at most at `target`, and returns its first row.
  std::optional<int64_t> jump(int64_t row, int64_t target);
  /// Notes that the open page starts with this row.
  void note_first_row(int64_t row) { note(page_offset_, row); }

  HybridDecoder& definitions() { return definitions_; }
  HybridDecoder& repetitions() { return repetitions_; }
  void read_values(int64_t count, ArrayBuilder& into) {
    if (count > 0) values().read(count, into);
  }
  void view_values(int64_t count, ViewBuilder& into) {
    if (count > 0) values().view(count, into);
  }
  void skip_values(int64_t count) {
    if (count > 0) values().skip(count);
  }

  /// Runs `action`, naming the open page in any error that names none.
  template <class Action>
  auto in_page(const Action& action) {
    return at_place(action, "page at byte ", page_offset_);
  }

 private:
  void note(int64_t offset, int64_t row);
  HybridDecoder open_levels(ByteCursor& cursor, int greatest, Encoding encoding, int64_t count);
  /// Made at first use: a page of nothing but nulls may have no values, not even their header.
  ValueDecoder& values();

  const Leaf& leaf_;
  ByteRange range_;
  PageIndex& index_;
  BufferPool& pool_;
  PageReader pages_;
  std::optional<Dictionary> dictionary_;

  int64_t page_offset_;
  Encoding encoding_ = Encoding::Plain;
  Page page_;
  /// The open page's levels, if they had to be rewritten from the old BIT_PACKED encoding.
  std::vector<Buffer> rewritten_levels_;
  HybridDecoder definitions_;
  HybridDecoder repetitions_;
  std::unique_ptr<ValueDecoder> values_;
};

}  // namespace headrace::parquet
