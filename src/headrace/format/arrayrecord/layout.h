#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "headrace/codec/highway_hash.h"

// An ArrayRecord file is a Riegeli file: chunks end to end, interrupted at every multiple of 64 KiB by a marker.
//
//   marker  hash of the rest, bytes since the interrupted chunk began, bytes until it ends
//   chunk   hash of the rest of this header, size of the data, hash of the data, u8 type, u56 records, size of all
//           the records, and then the data
//   data    u8 codec, varint size of the sizes, the sizes as varints, the records. Unless the codec is none, each of
//           the last two is a varint of its true size and then its compressed bytes
//
// Other integers are u64. The first chunk is a signature, and those that follow hold a group of records each. Then
// comes the footer, a chunk whose records are protocol buffers: a summary, and an entry for each group. The last 64 KiB
// start with the postscript, a chunk that says where the footer is.
namespace headrace::arrayrecord {

inline constexpr int64_t kMarkerSpacing = 64 * kKiB;
inline constexpr int64_t kMarkerBytes = 24;
inline constexpr int64_t kHeaderBytes = 40;
/// Where the signature ends.
inline constexpr int64_t kFirstChunk = kMarkerBytes + kHeaderBytes;

inline constexpr uint64_t kVersion = 1;
inline constexpr uint64_t kPostscriptMagic = 0x71930e704fdae05e;

enum class ChunkType : uint8_t { Signature = 's', Padding = 'p', Records = 'r', Transposed = 't' };

/// The numbers of the fields of the protocol buffers.
namespace field {
enum Postscript : uint8_t { FooterOffset = 1, Magic };
/// The summary is field 1 of the footer's first record.
enum Summary : uint8_t { Version = 1, Chunks, AllRecords, Options };
enum Entry : uint8_t { Offset = 1, DecodedBytes, Records };
}  // namespace field

inline uint64_t hash(std::span<const Bytes> pieces) {
  // "Riegeli/records\n", twice.
  static constexpr HighwayKey kKey = {0x2f696c6567656952, 0x0a7364726f636572, 0x2f696c6567656952, 0x0a7364726f636572};
  return highway_hash(kKey, pieces);
}

inline uint64_t hash(Bytes bytes) { return hash({&bytes, 1}); }

/// Where `size` bytes of a chunk end, with the markers among them, if they start at `offset`.
constexpr int64_t end_with_markers(int64_t offset, int64_t size) {
  constexpr int64_t kBetween = kMarkerSpacing - kMarkerBytes;
  return offset + size + (size + (offset + kBetween - 1) % kMarkerSpacing) / kBetween * kMarkerBytes;
}

}  // namespace headrace::arrayrecord
