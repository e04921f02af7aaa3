#pragma once

#include <bit>
#include <cstdint>

#include "headrace/codec/crc32c.h"

// A file is records end to end, with no magic and no index. A record is
//
//   u64 size of the payload   u32 checksum of that size   the payload   u32 checksum of the payload
namespace headrace::tfrecord {

inline constexpr int64_t kHeaderBytes = 12;
inline constexpr int64_t kFramingBytes = kHeaderBytes + 4;

/// It is masked, since the CRC of bytes that hold their own CRC is a poor check.
inline uint32_t checksum(Bytes bytes) { return std::rotr(crc32c(bytes), 15) + 0xa282ead8; }

}  // namespace headrace::tfrecord
