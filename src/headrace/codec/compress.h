#pragma once

#include "headrace/base/buffer_pool.h"
#include "headrace/codec/codec.h"

namespace headrace {

/// Gzip and zstd give one member or frame, with its checksum: any number of them, end to end, are a valid file.
/// Snappy, Lz4Block and Lz4Frame have no levels, and the first two take under 2 GB. Thread-safe.
Buffer compress(Codec codec, int level, Bytes input, BufferPool& pool);

}  // namespace headrace
