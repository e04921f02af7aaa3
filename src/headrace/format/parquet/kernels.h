#pragma once

#include <cstdint>
#include <span>

#include "headrace/base/bytes.h"

// The decoder's vector loops, dispatched at run time.
namespace headrace::parquet {

/// Values past the end of an output that a kernel may overwrite.
inline constexpr int64_t kKernelSlack = 16;

/// Unpacks `count` values of `width` bits (0 to 32), starting with value `first`. They lie within `packed`, which may
/// go on past them.
void unpack_bits(Bytes packed, int width, int64_t first, int64_t count, uint32_t* out);

/// One value of up to 64 bits, which lies within `packed`.
uint64_t unpack_one(Bytes packed, int width, int64_t index);

/// Copies the dictionary's values at `indices`, each `width` bytes. False if an index is outside it.
bool look_up(Bytes dictionary, int64_t width, std::span<const uint32_t> indices, uint8_t* out);

/// Replaces each byte by the dictionary's byte at that index. False if an index is outside it.
/// It may read and overwrite BufferPool::kSlack bytes past the last.
bool translate_bytes(Bytes dictionary, std::span<uint8_t> bytes);

uint32_t largest_of(std::span<const uint32_t> values);

/// Keeps the low one or two bytes of each of `count` 32-bit values.
void narrow(const uint8_t* values, int64_t count, int64_t width, uint8_t* out);

/// Undoes BYTE_STREAM_SPLIT: byte k of value i is streams[k * stride + i].
void interleave_streams(const uint8_t* streams, int64_t stride, int64_t width, int64_t count, uint8_t* out);

/// Writes the positions of the levels that are at most `limit`, and returns how many there are.
int64_t find_levels_at_most(std::span<const uint8_t> levels, uint8_t limit, uint32_t* positions);

}  // namespace headrace::parquet
