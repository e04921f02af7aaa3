#include "headrace/format/arrayrecord/chunk.h"

#include <algorithm>
#include <array>

#include "headrace/base/buffer_pool.h"
#include "headrace/base/limits.h"
#include "headrace/base/protobuf.h"
#include "headrace/codec/declared_size.h"

namespace headrace::arrayrecord {
namespace {

/// Calls `action` with each run between markers, of the `size` bytes from `position`.
template <class Action>
void for_each_piece(Bytes stored, int64_t offset, int64_t position, int64_t size, const Action& action) {
  if (size < 0 || size > std::ssize(stored) || end_with_markers(position, size) - offset > std::ssize(stored)) {
    corrupt("it overlaps what follows it");
  }
  while (size > 0) {
    if (position % kMarkerSpacing == 0) position += kMarkerBytes;
    const int64_t run = std::min(size, kMarkerSpacing - position % kMarkerSpacing);
    action(stored.subspan(position - offset, run));
    position += run;
    size -= run;
  }
}

Codec codec_of(uint8_t letter) {
  switch (letter) {
    case 0: return Codec::None;
    case 'b': return Codec::Brotli;
    case 's': return Codec::Snappy;
    case 'z': return Codec::Zstd;
    default: fail(ErrorKind::Unsupported, "it has an unknown compression, number ", letter);
  }
}

}  // namespace

ChunkHeader::ChunkHeader(Bytes stored, int64_t offset) {
  if (const int64_t past = offset % kMarkerSpacing; past > 0 && past <= kMarkerBytes)
    corrupt("no chunk can start there");
  std::array<uint8_t, kHeaderBytes> header{};
  uint8_t* end = header.data();
  for_each_piece(stored, offset, offset, kHeaderBytes, [&](Bytes piece) { end = std::ranges::copy(piece, end).out; });
  ByteCursor cursor(header);
  if (const auto expected = cursor.read<uint64_t>(); hash(cursor.rest()) != expected) {
    corrupt("its header is damaged: the hash does not match");
  }
  data_bytes = cursor.read<int64_t>();
  data_hash = cursor.read<uint64_t>();
  const auto type_and_records = cursor.read<uint64_t>();
  type = static_cast<ChunkType>(type_and_records & 0xff);
  records = static_cast<int64_t>(type_and_records >> 8);
  decoded_bytes = cursor.read<int64_t>();
  if (type == ChunkType::Transposed) {
    throw Error(ErrorKind::Unsupported, "it is transposed, which is an undocumented encoding",
                "write the file again without array_record's option `transpose`");
  }
}

void ChunkReader::open(Bytes stored, int64_t offset) {
  const ChunkHeader header(stored, offset);
  if (header.type != ChunkType::Records) corrupt("it holds no records");
  pieces_.clear();
  for_each_piece(stored, offset, end_with_markers(offset, kHeaderBytes), header.data_bytes,
                 [&](Bytes piece) { pieces_.push_back(piece); });
  if (hash(pieces_) != header.data_hash) corrupt("its data is damaged: the hash does not match");
  next_piece_ = 0;
  bytes_left_ = header.data_bytes;
  gradual_.reset();
  decoded_bytes_ = header.decoded_bytes;
  // A chunk is padded to at least a byte for each record.
  if (header.records > std::ssize(stored) || decoded_bytes_ < 0) {
    corrupt("it cannot hold ", header.records, " records of ", decoded_bytes_, " bytes");
  }
  limits::kDecompressedBytes.check(decoded_bytes_);
  codec_ = codec_of(take(1)[0]);
  read_sizes(header.records, static_cast<int64_t>(take_varint()));
  if (std::cmp_not_equal(codec_ == Codec::None ? bytes_left_ : take_varint(), decoded_bytes_)) {
    corrupt("its records do not have the ", decoded_bytes_, " bytes that its header says");
  }
  for (const int64_t size : sizes_) limits::kRecordBytes.check(size);
  check_declared_size(codec_, std::span(pieces_).subspan(next_piece_), decoded_bytes_);
}

void ChunkReader::read_sizes(int64_t records, int64_t stored_bytes) {
  Bytes varints = take(stored_bytes);
  if (records == 1) {
    // That spares most files half of their calls to the codec.
    sizes_.assign(1, decoded_bytes_);
    return;
  }
  std::vector<uint8_t> decompressed;
  if (codec_ != Codec::None) {
    ByteCursor compressed(varints);
    decompressed.resize(std::min<uint64_t>(compressed.varint(), records * kMaxVarintBytes));
    decompress(codec_, compressed.rest(), decompressed);
    varints = decompressed;
  }
  sizes_.resize(records);
  ByteCursor cursor(varints);
  int64_t left = decoded_bytes_;
  for (int64_t& size : sizes_) {
    size = static_cast<int64_t>(std::min<uint64_t>(cursor.varint(), left + 1));
    left -= size;
    if (left < 0) break;
  }
  if (left != 0) corrupt("the sizes of its records do not add up to ", decoded_bytes_, " bytes");
}

void ChunkReader::read(std::span<uint8_t> output) {
  if (output.empty()) return;
  if (std::ssize(output) == decoded_bytes_) {
    decompress(codec_, take(bytes_left_), output);
    return;
  }
  if (!gradual_) gradual_ = decompress_gradually(codec_, std::span(pieces_).subspan(next_piece_), decoded_bytes_);
  gradual_->read(output);
}

Bytes ChunkReader::take(uint64_t size) {
  if (std::cmp_greater(size, bytes_left_)) throw EndOfBytes();
  bytes_left_ -= static_cast<int64_t>(size);
  joined_.clear();
  while (joined_.size() < size) {
    Bytes& piece = pieces_[next_piece_];
    const Bytes taken = piece.first(std::min(piece.size(), size - joined_.size()));
    piece = piece.subspan(taken.size());
    if (piece.empty()) ++next_piece_;
    if (taken.size() == size) return taken;
    joined_.insert(joined_.end(), taken.begin(), taken.end());
  }
  return joined_;
}

uint64_t ChunkReader::take_varint() {
  std::array<uint8_t, kMaxVarintBytes> bytes{};
  for (uint8_t& byte : bytes) {
    byte = take(1)[0];
    if (byte < 0x80) break;
  }
  return ByteCursor(bytes).varint();
}

}  // namespace headrace::arrayrecord
