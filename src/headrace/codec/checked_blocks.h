#pragma once

#include <cstdint>
#include <span>

#include "headrace/base/bytes.h"

// A job's scratch file, of which any range can be read in one request and checked:
//
//   4096 bytes | XXH3 | 4096 bytes | XXH3 | ... | up to 4096 bytes | XXH3
//
// A checksum is seeded by the file's name and the block's offset, so bytes in the wrong place fail it too.
namespace headrace::checked_blocks {

inline constexpr int64_t kBlockBytes = 4096;

/// Where the blocks lie that hold `range` of a file's `size` bytes.
ByteRange stored_range(ByteRange range, int64_t size);

/// `bytes` start at `offset`, which starts a block. `stored` has the size of their stored range.
void encode(Bytes bytes, int64_t offset, Bytes name, std::span<uint8_t> stored);

/// Fills `bytes`, which start at `offset`, from their stored range. Returns whether the checksums hold.
bool decode(Bytes stored, int64_t offset, Bytes name, std::span<uint8_t> bytes);

}  // namespace headrace::checked_blocks
