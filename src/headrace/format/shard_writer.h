#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "headrace/base/buffer.h"

// The seam to writing a format. A block is encoded without knowing its place, so blocks are encoded in parallel, and
// a file's exact size is known before a block joins it. Like a reader, a writer opens no file and starts no thread.
namespace headrace {

struct EncodedBlock {
  int64_t rows = 0;
  /// Its bytes, in order. They may be the memory of the rows themselves.
  std::vector<Buffer> pieces;
  /// It must start at a multiple of this.
  int64_t alignment = 1;
  /// What the format's index says of the block, as if it started at `assumed_offset`.
  std::string index_entry;
  int64_t assumed_offset = 0;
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
