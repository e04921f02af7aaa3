#pragma once

#include <algorithm>
#include <cstdint>
#include <span>

#include "headrace/base/bytes.h"

// Copying values by index. Indices are in range, and `out` has BufferPool::kSlack bytes to spare.
namespace headrace {

/// `values` may lie at any alignment.
void gather_fixed(const uint8_t* values, int64_t width, std::span<const uint32_t> indices, uint8_t* out);

template <int64_t Short, class PieceAt>
void copy_pieces_by(Bytes source, size_t count, uint8_t* out, PieceAt piece_at) {
  const int64_t last_short_offset = std::ssize(source) - Short;
  for (size_t i = 0; i < count; ++i) {
    const ByteRange piece = piece_at(i);
    if (piece.size <= Short && piece.offset <= last_short_offset) [[likely]] {
      std::memcpy(out, source.data() + piece.offset, Short);
    } else {
      copy_bytes(out, source.data() + piece.offset, piece.size);
    }
    out += piece.size;
  }
}

/// Copies `count` pieces of `source` end to end, asking `piece_at` for each in turn. A short piece takes one fixed-size
/// copy, as small as `longest` allows. That is only a hint.
template <class PieceAt>
void copy_pieces(Bytes source, size_t count, int64_t longest, uint8_t* out, const PieceAt& piece_at) {
  if (longest <= 16) {
    copy_pieces_by<16>(source, count, out, piece_at);
  } else if (longest <= 32) {
    copy_pieces_by<32>(source, count, out, piece_at);
  } else {
    copy_pieces_by<64>(source, count, out, piece_at);
  }
}

}  // namespace headrace
