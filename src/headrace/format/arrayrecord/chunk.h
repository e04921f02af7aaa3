#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "headrace/codec/codec.h"
#include "headrace/codec/gradual.h"
#include "headrace/format/arrayrecord/layout.h"

namespace headrace::arrayrecord {

struct ChunkHeader {
  /// `stored` is the file from `offset`, where the chunk starts. The header's hash is checked.
  ChunkHeader(Bytes stored, int64_t offset);

  int64_t data_bytes;
  uint64_t data_hash;
  ChunkType type;
  int64_t records;
  int64_t decoded_bytes;
};

/// Reads one chunk after another, and allocates nothing for most.
class ChunkReader {
 public:
  /// Checks the chunk's hashes. `stored` is the file from `offset`, and stays valid while the records are read.
  void open(Bytes stored, int64_t offset);

  std::span<const int64_t> record_sizes() const { return sizes_; }
  int64_t decoded_bytes() const { return decoded_bytes_; }
  /// Gives the next bytes of the records, which lie end to end.
  void read(std::span<uint8_t> output);

 private:
  /// From the data. The bytes are valid until the next call.
  Bytes take(uint64_t size);
  uint64_t take_varint();
  void read_sizes(int64_t records, int64_t stored_bytes);

  /// The data that is left, without markers, from `next_piece_` on.
  std::vector<Bytes> pieces_;
  size_t next_piece_ = 0;
  int64_t bytes_left_ = 0;
  std::vector<uint8_t> joined_;

  Codec codec_ = Codec::None;
  std::vector<int64_t> sizes_;
  int64_t decoded_bytes_ = 0;
  std::unique_ptr<GradualDecompressor> gradual_;
};

}  // namespace headrace::arrayrecord
