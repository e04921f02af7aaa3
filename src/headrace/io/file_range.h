#pragma once

#include "headrace/base/buffer_pool.h"
#include "headrace/base/error.h"

// What local and remote files do alike with a range that is asked for.
namespace headrace::io {

inline void check_range(ByteRange range, int64_t file_bytes) {
  if (!range.fits(file_bytes)) [[unlikely]] {
    corrupt(range.size, " bytes at byte ", range.offset, " lie outside the file, which has ", file_bytes);
  }
}

/// Values that are aligned in the file are then aligned in memory too, and can be delivered where they land.
inline Buffer allocate_like_file(BufferPool& pool, ByteRange range) {
  const int64_t lead = range.offset % BufferPool::kAlignment;
  return pool.allocate(lead + range.size).slice(lead, range.size);
}

}  // namespace headrace::io
