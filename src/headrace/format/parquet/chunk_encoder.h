#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "headrace/base/buffer_pool.h"
#include "headrace/codec/codec.h"
#include "headrace/format/parquet/shredding.h"

namespace headrace::parquet {

enum class Dictionaries : uint8_t {
  Never,
  /// Only those that leave the values as they lie in memory.
  ForSmallIntegers,
  WhereTheyPay,
  Always,
};

struct ChunkSettings {
  /// None, Snappy, Gzip, Zstd or Lz4Block.
  Codec codec = Codec::None;
  Dictionaries dictionaries = Dictionaries::WhereTheyPay;
  /// Roughly, in memory. A page holds whole rows.
  int64_t page_bytes = INT64_MAX;
};

struct EncodedChunk {
  /// They may share the rows' memory.
  std::vector<Buffer> pieces;
  int64_t size = 0;
  int64_t uncompressed_size = 0;
  int64_t level_count = 0;
  /// 0 if there is no dictionary.
  int64_t first_data_page = 0;
  /// Where the first page's values start, if they lie as in memory.
  std::optional<int64_t> first_value;
};

/// The array is the path's column, and has rows.
EncodedChunk encode_chunk(const LeafPath& path, const Array& array, const ChunkSettings& settings, BufferPool& pool);

}  // namespace headrace::parquet
