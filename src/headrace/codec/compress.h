#pragma once

#include "headrace/base/buffer_pool.h"
#include "headrace/codec/codec.h"

namespace headrace {

/// One gzip member or zstd frame, with its checksum. Any number of them, end to end, are a valid file. Thread-safe.
Buffer compress(Codec codec, int level, Bytes input, BufferPool& pool);

}  // namespace headrace
