// A column chunk is one uncompressed page, placed so that its values start at a multiple of 64 bytes:
//
//   padding | dictionary page, if any | page header | levels | values
//
// The footer says where each chunk starts, so no reader sees the padding. The header lies just before the values, and
// the footer has no statistics, so a reader touches little else.
//
// Parquet stores 8-bit and 16-bit integers in 32 bits. But given a dictionary that lists every bit pattern in order,
// the indices are the values themselves, and one bit-packed run of them is the array as it lies in memory.
//
// The numbers in this file are field ids from parquet.thrift.
#include "headrace/format/parquet/aligned_encoder.h"

#include <algorithm>
#include <span>

#include "headrace/base/byte_writing.h"
#include "headrace/column/integer_types.h"
#include "headrace/format/parquet/shredding.h"
#include "headrace/format/parquet/thrift_writer.h"

namespace headrace::parquet {
namespace {

constexpr int64_t kValueAlignment = 64;
constexpr int64_t kInt32Bytes = 4;

const Field& leaf_of(const Field& field) {
  const Field* leaf = &field;
  while (!leaf->children.empty()) leaf = &leaf->children.front();
  return *leaf;
}

bool can_align_column(const Field& field) {
  const std::string& format = field.format;
  switch (field.shape.layout) {
    case Layout::Bool: return true;
    case Layout::FixedList: return field.shape.width > 0 && can_align_column(field.children[0]);
    case Layout::Fixed:
      // Parquet stores these in another byte order or unit, or not at all.
      return field.shape.width > 0 && !format.starts_with("d:") && !format.starts_with("ti") &&
             !format.starts_with("tss") && format != "tts" && format != "tdm";
    default: return false;
  }
}

Buffer widen(const Field& leaf, const ShreddedColumn& column, BufferPool& pool) {
  Buffer wide = pool.allocate(column.value_count * kInt32Bytes);
  with_integer_type(leaf, [&]<class Small>(Small) {
    const uint8_t* from = column.values.data();
    for (int32_t& value : std::span(wide.as<int32_t>(), column.value_count)) {
      value = static_cast<int32_t>(load<Small>(from));  // NOLINT(bugprone-signed-char-misuse): it is a number.
      from += sizeof(Small);
    }
  });
  return wide;
}

std::string page_header(PageType type, int64_t size, int64_t values, Encoding encoding) {
  if (std::max(size, values) > INT32_MAX) {
    throw Error(ErrorKind::Usage, "a block of it is too large for a page", "use fewer block_rows");
  }
  ThriftWriter header;
  header.structure([&] {
    header.i32(1, type);
    header.i32(2, size);
    header.i32(3, size);
    header.field(type == PageType::Data ? 5 : 7, ThriftType::Struct).structure([&] {
      header.i32(1, values);
      header.i32(2, encoding);
      if (type != PageType::Data) return;
      header.i32(3, Encoding::Rle);
      header.i32(4, Encoding::Rle);
    });
  });
  return header.take();
}

}  // namespace

struct AlignedEncoder::Chunk {
  int64_t size() const { return dictionary.size() + std::ssize(head) + values.size() + tail_padding; }

  const Column* column = nullptr;
  int64_t level_count = 0;
  int64_t offset = 0;
  Buffer dictionary;
  /// The data page up to its values.
  std::string head;
  Buffer values;
  /// Fills the last group of a bit-packed run.
  int64_t tail_padding = 0;
};

bool can_align(const Schema& schema) { return std::ranges::all_of(schema.fields, can_align_column); }

AlignedEncoder::AlignedEncoder(const Schema& schema, const FooterFrame& frame, bool uses_dictionaries)
    : uses_dictionaries_(uses_dictionaries) {
  // Every column has one leaf, so the elements after the root are the columns' paths, end to end.
  std::vector<std::string> path;
  for (size_t i = 1; i < frame.schema.size(); ++i) {
    const SchemaElement& element = frame.schema[i];
    path.push_back(element.name);
    if (element.physical) columns_.push_back({.physical = *element.physical, .path = std::exchange(path, {})});
  }
  if (!can_align(schema) || columns_.size() != schema.fields.size()) {
    fail(ErrorKind::Internal, "the schema cannot be written as aligned Parquet");
  }
  for (size_t i = 0; i < columns_.size(); ++i) columns_[i].field = schema.fields[i];
}

EncodedBlock AlignedEncoder::encode(const Batch& batch) {
  EncodedBlock block{.rows = batch.rows, .alignment = kValueAlignment, .assumed_offset = kValueAlignment};
  const Buffer zeros = pool_.allocate(kValueAlignment);
  std::fill_n(zeros.data(), zeros.size(), 0);
  std::vector<Chunk> chunks;
  int64_t end = block.assumed_offset;
  for (size_t i = 0; i < columns_.size(); ++i) {
    const Column& column = columns_[i];
    Chunk chunk = at_place([&] { return encode_chunk(column, batch.column(i)); }, "column '", column.field.name, "'");
    const int64_t before_values = chunk.dictionary.size() + std::ssize(chunk.head);
    chunk.offset = round_up(end + before_values, kValueAlignment) - before_values;
    block.pieces.insert(block.pieces.end(),
                        {zeros.slice(0, chunk.offset - end), chunk.dictionary, pool_.copy(as_bytes(chunk.head)),
                         chunk.values, zeros.slice(0, chunk.tail_padding)});
    end = chunk.offset + chunk.size();
    chunks.push_back(std::move(chunk));
  }
  block.index_entry = describe(chunks, batch.rows);
  return block;
}

AlignedEncoder::Chunk AlignedEncoder::encode_chunk(const Column& column, const Array& array) {
  const ShreddedColumn shredded = shred(column.field, array, pool_);
  Chunk chunk{.column = &column, .level_count = shredded.level_count, .values = shredded.values};
  std::string before_values = shredded.levels;
  const Field& leaf = leaf_of(column.field);
  if (const int64_t width = leaf.shape.width; column.physical == Physical::Int32 && width < kInt32Bytes) {
    const bool dictionary_pays = shredded.value_count * (kInt32Bytes - width) > kInt32Bytes << (8 * width);
    if (uses_dictionaries_ && dictionary_pays) {
      chunk.dictionary = identity_dictionary(leaf);
      // The width of an index, and the header of the run.
      append_varint(before_values, 8 * width);
      append_varint(before_values, 2 * ceil_div(shredded.value_count, 8) + 1);
      chunk.tail_padding = (-shredded.value_count & 7) * width;
    } else {
      chunk.values = widen(leaf, shredded, pool_);
    }
  }
  const int64_t size = std::ssize(before_values) + chunk.values.size() + chunk.tail_padding;
  const Encoding encoding = chunk.dictionary.empty() ? Encoding::Plain : Encoding::RleDictionary;
  chunk.head = page_header(PageType::Data, size, chunk.level_count, encoding) + before_values;
  return chunk;
}

Buffer AlignedEncoder::identity_dictionary(const Field& leaf) {
  const int64_t entries = int64_t{1} << (8 * leaf.shape.width);
  const std::string header = page_header(PageType::Dictionary, entries * kInt32Bytes, entries, Encoding::Plain);
  Buffer page = pool_.allocate(std::ssize(header) + entries * kInt32Bytes);
  uint8_t* values = std::ranges::copy(as_bytes(header), page.data()).out;
  with_integer_type(leaf, [&]<class Small>(Small) {
    for (int64_t i = 0; i < entries; ++i) store(values + i * kInt32Bytes, static_cast<int32_t>(static_cast<Small>(i)));
  });
  return page;
}

// The footer's RowGroup, with only the fields that are required.
std::string AlignedEncoder::describe(const std::vector<Chunk>& chunks, int64_t rows) {
  ThriftWriter entry;
  const auto describe_pages = [&entry](const Chunk& chunk) {
    const bool has_dictionary = !chunk.dictionary.empty();
    entry.i32(1, chunk.column->physical);
    entry.field(2, ThriftType::List).list(ThriftType::I32, has_dictionary ? 3 : 2);
    entry.integer(static_cast<int64_t>(Encoding::Plain));
    entry.integer(static_cast<int64_t>(Encoding::Rle));
    if (has_dictionary) entry.integer(static_cast<int64_t>(Encoding::RleDictionary));
    entry.field(3, ThriftType::List).list(ThriftType::Binary, std::ssize(chunk.column->path));
    for (const std::string& name : chunk.column->path) entry.text(name);
    entry.i32(4, 0);  // No codec.
    entry.i64(5, chunk.level_count);
    entry.i64(6, chunk.size());
    entry.i64(7, chunk.size());
    entry.i64(9, chunk.offset + chunk.dictionary.size());
    if (has_dictionary) entry.i64(11, chunk.offset);
  };
  entry.structure([&] {
    int64_t total_bytes = 0;
    entry.field(1, ThriftType::List).list(ThriftType::Struct, std::ssize(chunks));
    for (const Chunk& chunk : chunks) {
      entry.structure([&] {
        entry.i64(2, 0);  // An offset that the specification has retired.
        entry.field(3, ThriftType::Struct).structure([&] { describe_pages(chunk); });
      });
      total_bytes += chunk.size();
    }
    entry.i64(2, total_bytes);
    entry.i64(3, rows);
  });
  return entry.take();
}

}  // namespace headrace::parquet
