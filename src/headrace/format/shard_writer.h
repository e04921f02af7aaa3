#pragma once

#include <algorithm>
#include <cstdint>
#include <string>
#include <vector>

#include "headrace/base/buffer.h"
#include "headrace/base/byte_sink.h"
#include "headrace/base/limits.h"

// The seam to writing a format. A block is encoded without knowing its place, so blocks are encoded in parallel, and
// a file's exact size is known before a block joins it. Like a reader, a writer opens no file and starts no thread.
namespace headrace {

/// Nothing is written that could not be read back.
inline constexpr Limit kWrittenRecordBytes{limits::kRecordBytes.most, "bytes", "a record",
                                           "write the format 'arrow' instead"};

struct EncodedBlock {
  int64_t rows = 0;
  /// Its bytes, in order. They may be the memory of the rows themselves.
  std::vector<Buffer> pieces;
  /// It must start at a multiple of this.
  int64_t alignment = 1;
  /// What the format's index says of the block, as if it started at `assumed_offset`.
  std::string index_entry;
  int64_t assumed_offset = 0;

  int64_t size() const {
    int64_t total = 0;
    for (const Buffer& piece : pieces) total += piece.size();
    return total;
  }

  void write_to(ByteSink& sink) const {
    std::vector<Bytes> all(pieces.size());
    std::ranges::transform(pieces, all.begin(), &Buffer::bytes);
    sink.write_pieces(all);
  }
};

/// Writes one file to a ByteSink, which outlives it. For one thread at a time.
class ShardWriter {
 public:
  virtual ~ShardWriter() = default;

  /// The size of the finished file, if this block were its last.
  virtual int64_t size_with(const EncodedBlock& block) const = 0;
  virtual void append(const EncodedBlock& block) = 0;
  virtual void finish() = 0;
};

}  // namespace headrace
