#include "headrace/format/parquet/chunk_decoder.h"

#include <bit>

#include "headrace/base/byte_writing.h"
#include "headrace/column/bitmap.h"

namespace headrace::parquet {
namespace {

int width_of(int greatest) { return static_cast<int>(std::bit_width(static_cast<unsigned>(greatest))); }

bool uses_dictionary(Encoding encoding) {
  return encoding == Encoding::RleDictionary || encoding == Encoding::PlainDictionary;
}

// BIT_PACKED fills bytes from their top bit. This gives the same levels as one hybrid run of a byte each.
Buffer rewrite_bit_packed(Bytes packed, int width, int64_t count, BufferPool& pool) {
  GrowingBuffer run(pool);
  const int64_t groups = ceil_div(count, 8);
  const uint64_t header = 2 * groups + 1;
  write_varint(run.extend(varint_size(header)), header);
  uint8_t* levels = run.extend(8 * groups);
  std::fill_n(levels, 8 * groups, 0);
  for (int64_t bit = 0; bit < count * width; ++bit) {
    levels[bit / width] =
        static_cast<uint8_t>(2 * levels[bit / width] + static_cast<int>(get_bit(packed.data(), bit ^ 7)));
  }
  return run.finish();
}

}  // namespace

ChunkDecoder::ChunkDecoder(const ChunkInput& input)
    : leaf_(input.leaf),
      range_(input.chunk.range),
      index_(input.index),
      pool_(input.pool),
      pages_(input.chunk, input.source, input.pool),
      page_offset_(range_.offset) {}

int64_t ChunkDecoder::open_page() {
  close_page();
  const PageLocation* location = pages_.peek();
  if (location == nullptr) return 0;
  const PageHeader header = location->header;
  page_offset_ = location->offset;
  encoding_ = header.encoding;
  const std::optional<PageLocation>& stored_dictionary = pages_.dictionary();
  if (!uses_dictionary(encoding_)) {
    // Writers that give up on a dictionary do not come back to it.
    dictionary_.reset();
  } else if (!dictionary_ && stored_dictionary) {
    Page page = pages_.read_dictionary(*stored_dictionary);
    at_place([&] { dictionary_.emplace(leaf_, std::move(page.rest), stored_dictionary->header.values, pool_); },
             "dictionary page at byte ", stored_dictionary->offset);
  }
  page_ = pages_.read();
  in_page([&] {
    const Levels greatest = leaf_.levels;
    if (header.type == PageType::DataV2) {
      repetitions_ = {page_.levels.bytes().first(header.repetition_bytes), width_of(greatest.repetition)};
      definitions_ = {page_.levels.bytes().subspan(header.repetition_bytes), width_of(greatest.valid)};
    } else if (greatest.valid > 0) {
      ByteCursor cursor(page_.rest.bytes());
      repetitions_ = open_levels(cursor, greatest.repetition, header.repetition_encoding, header.values);
      definitions_ = open_levels(cursor, greatest.valid, header.definition_encoding, header.values);
      page_.rest = page_.rest.slice(cursor.position() - page_.rest.data(), cursor.remaining());
    }
  });
  return header.values;
}

void ChunkDecoder::close_page() {
  values_.reset();
  page_ = {};
  rewritten_levels_.clear();
}

HybridDecoder ChunkDecoder::open_levels(ByteCursor& cursor, int greatest, Encoding encoding, int64_t count) {
  const int width = width_of(greatest);
  if (width == 0) return {};
  if (encoding == Encoding::Rle) return {cursor.take(cursor.read<uint32_t>()), width};
  if (encoding != Encoding::BitPacked) corrupt(encoding_name(encoding), " is no encoding for levels");
  rewritten_levels_.push_back(rewrite_bit_packed(cursor.take(ceil_div(count * width, 8)), width, count, pool_));
  return {rewritten_levels_.back().bytes(), 8};
}

ValueDecoder& ChunkDecoder::values() {
  if (values_) return *values_;
  EncodedValues encoded{&leaf_, page_.rest, page_.may_share};
  if (!uses_dictionary(encoding_)) {
    values_ = make_decoder(encoding_, std::move(encoded));
  } else if (dictionary_) {
    values_ = make_dictionary_decoder(std::move(encoded), *dictionary_);
  } else {
    corrupt("it needs a dictionary, and its column chunk has none");
  }
  return *values_;
}

void ChunkDecoder::note(int64_t offset, int64_t row) {
  if (range_.size > PageReader::kSmallChunk) index_.add(range_.offset, {row, offset});
}

std::optional<int64_t> ChunkDecoder::jump(int64_t row, int64_t target) {
  if (range_.size <= PageReader::kSmallChunk) return std::nullopt;
  const std::optional<PageIndex::Entry> page = index_.find(range_.offset, target);
  if (!page || page->row <= row) return std::nullopt;
  // This finds the dictionary, if nothing has yet.
  pages_.peek();
  pages_.seek(page->offset);
  return page->row;
}

int64_t ChunkDecoder::skip_pages(int64_t row, int64_t target) {
  // A list column's version 1 pages do not say how many rows they hold, and old pyarrow's version 2 pages say it
  // wrongly. Only the levels can tell.
  if (leaf_.levels.repetition > 0) return row;
  for (const PageLocation* page = pages_.peek(); page != nullptr; page = pages_.peek()) {
    const int64_t rows = page->header.values;
    note(page->offset, row);
    if (row + rows > target) break;
    row += rows;
    pages_.skip();
  }
  return row;
}

}  // namespace headrace::parquet
