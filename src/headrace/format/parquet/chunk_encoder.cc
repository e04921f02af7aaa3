// A column chunk is a dictionary page, if any, and then data pages of version 1:
//
//   page header | levels | PLAIN values, or dictionary indices
//
// Parquet stores 8-bit and 16-bit integers in 32 bits. But given a dictionary that lists every bit pattern in order,
// the indices are the values themselves, and one bit-packed run of them is the array as it lies in memory.
//
// The numbers in this file are field ids from parquet.thrift.
#include "headrace/format/parquet/chunk_encoder.h"

#include <algorithm>
#include <ranges>
#include <span>

#include "headrace/base/byte_writing.h"
#include "headrace/base/error.h"
#include "headrace/codec/compress.h"
#include "headrace/column/inner_range.h"
#include "headrace/column/integer_types.h"
#include "headrace/format/parquet/dictionary_builder.h"
#include "headrace/format/parquet/hybrid_encoder.h"
#include "headrace/format/parquet/thrift_writer.h"

namespace headrace::parquet {
namespace {

constexpr int64_t kInt32Bytes = 4;
// As in pyarrow.
constexpr int kPageZstdLevel = 1;
constexpr int kPageGzipLevel = 6;

bool is_small_integer(const LeafPath& path) {
  return path.physical == Physical::Int32 && path.leaf.shape.layout == Layout::Fixed &&
         path.leaf.shape.width < kInt32Bytes;
}

bool is_decimal(const LeafPath& path) { return path.leaf.format.starts_with("d:"); }

Buffer widen(const Field& leaf, const ShreddedRows& rows, BufferPool& pool) {
  Buffer wide = pool.allocate(rows.value_count * kInt32Bytes);
  with_integer_type(leaf, [&]<class Small>(Small) {
    const uint8_t* from = rows.values.data();
    for (int32_t& value : std::span(wide.as<int32_t>(), rows.value_count)) {
      value = static_cast<int32_t>(load<Small>(from));  // NOLINT(bugprone-signed-char-misuse): it is a number.
      from += sizeof(Small);
    }
  });
  return wide;
}

// Parquet keeps only the bytes that the precision needs, the highest first.
Buffer reverse_decimals(const LeafPath& path, const ShreddedRows& rows, BufferPool& pool) {
  Buffer reversed = pool.allocate(rows.value_count * path.type_length);
  for (int64_t i = 0; i < rows.value_count; ++i) {
    const uint8_t* value = rows.values.data() + i * path.leaf.shape.width;
    std::reverse_copy(value, value + path.type_length, reversed.data() + i * path.type_length);
  }
  return reversed;
}

Buffer every_small_integer(const Field& leaf, int64_t entries, BufferPool& pool) {
  Buffer values = pool.allocate(entries * kInt32Bytes);
  with_integer_type(leaf, [&]<class Small>(Small) {
    for (int64_t i = 0; i < entries; ++i)
      store(values.data() + i * kInt32Bytes, static_cast<int32_t>(static_cast<Small>(i)));
  });
  return values;
}

/// The bytes that some rows have at the leaf.
int64_t leaf_bytes(std::span<const LeafPath::Step> steps, const Array& array, int64_t start, int64_t count) {
  if (count == 0 || steps.size() == 1) return count == 0 ? 0 : array.byte_size(start, count);
  const ByteRange inner = inner_range(array, start, count);
  return leaf_bytes(steps.subspan(1), array.children[steps[0].child], inner.offset, inner.size);
}

std::vector<ShreddedRows> shred_pages(const LeafPath& path, const Array& array, int64_t page_bytes, BufferPool& pool) {
  std::vector<ShreddedRows> pages;
  for (int64_t start = 0; start < array.length;) {
    const auto fits = [&](int64_t count) { return leaf_bytes(path.steps, array, start, count) <= page_bytes; };
    const auto more_rows = std::views::iota(int64_t{2}, array.length - start + 1);
    const int64_t count = 1 + static_cast<int64_t>(std::ranges::partition_point(more_rows, fits) - more_rows.begin());
    pages.push_back(shred(path, array.slice(start, count), pool));
    start += count;
  }
  return pages;
}

std::string page_header(PageType type, int64_t size, int64_t stored_size, int64_t values, Encoding encoding) {
  ThriftWriter header;
  header.structure([&] {
    header.i32(1, type);
    header.i32(2, size);
    header.i32(3, stored_size);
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

class PageWriter {
 public:
  PageWriter(Codec codec, BufferPool& pool) : codec_(codec), pool_(pool) {}

  void write_plain(const ShreddedRows& rows) {
    write_data(rows, Encoding::Plain, {rows.levels, rows.values});
    note_values(rows.values.size());
  }

  void write_dictionary(const Buffer& entries, int64_t size) {
    write_page(PageType::Dictionary, size, Encoding::Plain, {entries});
    chunk_.first_data_page = chunk_.size;
  }

  /// The values are their own indices, of `width` bytes.
  void write_as_indices(const ShreddedRows& rows, int64_t width) {
    std::string run_header;
    append_varint(run_header, 8 * width);
    append_varint(run_header, 2 * ceil_div(rows.value_count, 8) + 1);
    const std::string last_group((-rows.value_count & 7) * width, '\0');
    write_data(rows, Encoding::RleDictionary, {rows.levels, copy(run_header), rows.values, copy(last_group)});
    note_values(rows.values.size() + std::ssize(last_group));
  }

  void write_indices(const ShreddedRows& rows, std::span<const uint32_t> indices, int64_t entries) {
    HybridEncoder runs(std::max<int64_t>(entries - 1, 1), pool_);
    runs.append(indices);
    const std::string width(1, static_cast<char>(runs.width()));
    write_data(rows, Encoding::RleDictionary, {rows.levels, copy(width), runs.finish()});
  }

  EncodedChunk finish() { return std::move(chunk_); }

 private:
  Buffer copy(std::string_view bytes) { return pool_.copy(as_bytes(bytes)); }

  void note_values(int64_t last_bytes) {
    if (codec_ == Codec::None && !chunk_.first_value) chunk_.first_value = chunk_.size - last_bytes;
  }

  void write_data(const ShreddedRows& rows, Encoding encoding, std::vector<Buffer> parts) {
    chunk_.level_count += rows.level_count;
    write_page(PageType::Data, rows.level_count, encoding, std::move(parts));
  }

  void write_page(PageType type, int64_t values, Encoding encoding, std::vector<Buffer> parts) {
    int64_t size = 0;
    for (const Buffer& part : parts) size += part.size();
    // With room for what a codec may add.
    if (size + size / 16 > INT32_MAX || values > INT32_MAX) {
      throw Error(ErrorKind::Usage, "a block of it is too large for a page", "use fewer block_rows");
    }
    if (codec_ != Codec::None) parts = {compress_page(parts, size)};
    const int64_t stored_size = codec_ == Codec::None ? size : parts[0].size();
    const std::string header = page_header(type, size, stored_size, values, encoding);
    chunk_.pieces.push_back(copy(header));
    chunk_.pieces.insert(chunk_.pieces.end(), parts.begin(), parts.end());
    chunk_.size += std::ssize(header) + stored_size;
    chunk_.uncompressed_size += std::ssize(header) + size;
  }

  Buffer compress_page(std::span<const Buffer> parts, int64_t size) {
    const int level = codec_ == Codec::Zstd ? kPageZstdLevel : kPageGzipLevel;
    const auto has_gap = [](const Buffer& left, const Buffer& right) {
      return left.data() + left.size() != right.data();
    };
    if (std::ranges::adjacent_find(parts, has_gap) == parts.end()) {
      return compress(codec_, level, {parts[0].data(), parts[0].data() + size}, pool_);
    }
    GrowingBuffer joined(pool_);
    joined.plan(size);
    for (const Buffer& part : parts) joined.append(part.data(), part.size());
    return compress(codec_, level, joined.bytes(), pool_);
  }

  Codec codec_;
  BufferPool& pool_;
  EncodedChunk chunk_;
};

/// Whether listing every value of the type takes less than widening those that there are.
bool pays_to_list_all(const LeafPath& path, std::span<const ShreddedRows> pages) {
  if (!is_small_integer(path)) return false;
  const int64_t width = path.leaf.shape.width;
  int64_t values = 0;
  for (const ShreddedRows& page : pages) values += page.value_count;
  return values * (kInt32Bytes - width) > kInt32Bytes << (8 * width);
}

/// Gives the values the form that Parquet stores, and returns the bytes in one, or 0 for byte arrays.
int64_t make_plain(const LeafPath& path, std::span<ShreddedRows> pages, BufferPool& pool) {
  if (is_small_integer(path)) {
    for (ShreddedRows& page : pages) page.values = widen(path.leaf, page, pool);
    return kInt32Bytes;
  }
  if (is_decimal(path)) {
    for (ShreddedRows& page : pages) page.values = reverse_decimals(path, page, pool);
    return path.type_length;
  }
  return path.physical == Physical::ByteArray ? 0 : path.leaf.shape.width;
}

}  // namespace

EncodedChunk encode_chunk(const LeafPath& path, const Array& array, const ChunkSettings& settings, BufferPool& pool) {
  std::vector<ShreddedRows> pages = shred_pages(path, array, settings.page_bytes, pool);
  PageWriter writer(settings.codec, pool);
  if (settings.dictionaries != Dictionaries::Never && pays_to_list_all(path, pages)) {
    const int64_t entries = int64_t{1} << (8 * path.leaf.shape.width);
    writer.write_dictionary(every_small_integer(path.leaf, entries, pool), entries);
    for (const ShreddedRows& page : pages) writer.write_as_indices(page, path.leaf.shape.width);
    return writer.finish();
  }
  const int64_t width = make_plain(path, pages, pool);
  std::optional<BuiltDictionary> dictionary;
  if (settings.dictionaries >= Dictionaries::WhereTheyPay && path.physical != Physical::Boolean) {
    dictionary = build_dictionary(pages, width, settings.dictionaries == Dictionaries::WhereTheyPay, pool);
  }
  if (!dictionary) {
    for (const ShreddedRows& page : pages) writer.write_plain(page);
    return writer.finish();
  }
  writer.write_dictionary(dictionary->entries, dictionary->size);
  const uint32_t* indices = dictionary->indices.as<uint32_t>();
  for (const ShreddedRows& page : pages) {
    writer.write_indices(page, {indices, indices + page.value_count}, dictionary->size);
    indices += page.value_count;
  }
  return writer.finish();
}

}  // namespace headrace::parquet
