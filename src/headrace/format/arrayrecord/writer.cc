// An encoded block is whole chunks without markers, which depend on its place in the file.
#include "headrace/format/arrayrecord/writer.h"

#include <algorithm>
#include <array>
#include <deque>

#include "headrace/base/growing_buffer.h"
#include "headrace/base/protobuf.h"
#include "headrace/codec/compress.h"
#include "headrace/format/arrayrecord/layout.h"
#include "headrace/format/example/encoder.h"

namespace headrace::arrayrecord {
namespace {

using protobuf::append_field;

constexpr int64_t kPieceBytes = 2 * kMiB;

/// Fills in the header of a chunk whose data is in place.
void seal(std::span<uint8_t> chunk, ChunkType type, int64_t records, int64_t decoded_bytes) {
  const Bytes data = chunk.subspan(kHeaderBytes);
  store(&chunk[8], data.size());
  store(&chunk[16], hash(data));
  store(&chunk[24], records << 8 | static_cast<uint8_t>(type));
  store(&chunk[32], decoded_bytes);
  store(chunk.data(), hash(Bytes(chunk).subspan(8, kHeaderBytes - 8)));
}

int64_t size_of_chunk(const uint8_t* header) { return kHeaderBytes + load<int64_t>(header + 8); }
int64_t decoded_bytes_of_chunk(const uint8_t* header) { return load<int64_t>(header + 32); }

/// The data of a chunk of one record, up to the record or its compressed bytes.
void start_data(std::string& data, int64_t record_size, bool is_compressed) {
  const auto size_bytes = static_cast<char>(varint_size(record_size));
  if (is_compressed) {
    // The list of sizes is a zstd frame of one raw block, which is not worth a call of the library.
    constexpr char kFrameBytes = 9;
    data = {'z', static_cast<char>(1 + kFrameBytes + size_bytes), size_bytes};
    data += {'\x28', '\xb5', '\x2f', '\xfd', '\x20', size_bytes, static_cast<char>(size_bytes * 8 + 1), 0, 0};
    append_varint(data, record_size);
  } else {
    data = {0, size_bytes};
  }
  append_varint(data, record_size);
}

std::vector<uint8_t> make_chunk(ChunkType type, std::string_view data, int64_t records = 0, int64_t decoded_bytes = 0) {
  std::vector<uint8_t> chunk(kHeaderBytes + data.size());
  std::ranges::copy(as_bytes(data), chunk.begin() + kHeaderBytes);
  seal(chunk, type, records, decoded_bytes);
  return chunk;
}

/// Short records, for a chunk that is not compressed.
struct RecordList {
  int64_t count = 0;
  std::string sizes;
  std::string records;

  void add(std::string_view record) {
    ++count;
    append_varint(sizes, record.size());
    records += record;
  }

  void add(const RecordList& more) {
    count += more.count;
    sizes += more.sizes;
    records += more.records;
  }

  int64_t bytes() const { return std::ssize(sizes) + std::ssize(records); }

  std::vector<uint8_t> to_chunk() const {
    std::string data(1, 0);
    append_varint(data, sizes.size());
    return make_chunk(ChunkType::Records, data.append(sizes).append(records), count, std::ssize(records));
  }
};

template <class Action>
void for_each_chunk(const EncodedBlock& block, const Action& action) {
  for (const Buffer& piece : block.pieces) {
    for (ByteCursor cursor(piece.bytes()); cursor.remaining() > 0;)
      action(cursor.take(size_of_chunk(cursor.position())));
  }
}

/// Adds the footer's entry for each of the block's chunks, and returns where they end.
int64_t list_chunks(const EncodedBlock& block, int64_t offset, RecordList& entries) {
  std::string entry;
  for_each_chunk(block, [&](Bytes chunk) {
    entry.clear();
    append_field(entry, field::Offset, offset);
    append_field(entry, field::DecodedBytes, decoded_bytes_of_chunk(chunk.data()));
    append_field(entry, field::Records, 1);
    entries.add(entry);
    offset = end_with_markers(offset, std::ssize(chunk));
  });
  return offset;
}

/// Of the padding chunk that reaches a marker's place from `offset`. Zero if none is needed.
int64_t padding_bytes(int64_t offset) {
  const int64_t gap = round_up(offset, kMarkerSpacing) - offset;
  return gap == 0 || gap >= kHeaderBytes ? gap : gap + kMarkerSpacing - kMarkerBytes;
}

class FileWriter final : public ShardWriter {
 public:
  FileWriter(std::optional<int> zstd_level, ByteSink& sink)
      : sink_(&sink),
        options_(concat("group_size:1,transpose:false,pad_to_block_boundary:false,",
                        zstd_level ? concat("zstd:", *zstd_level) : "uncompressed")) {
    write_chunk(make_chunk(ChunkType::Signature, {}));
  }

  int64_t size_with(const EncodedBlock& block) const override {
    RecordList more;
    const int64_t footer = list_chunks(block, offset_, more);
    more.add(summary(entries_.count + more.count));
    const int64_t sizes_bytes = std::ssize(entries_.sizes) + std::ssize(more.sizes);
    const int64_t data_bytes = 1 + varint_size(sizes_bytes) + entries_.bytes() + more.bytes();
    const int64_t end = end_with_markers(footer, kHeaderBytes + data_bytes);
    return round_up(end + padding_bytes(end), kMarkerSpacing) + kMarkerSpacing;
  }

  void append(const EncodedBlock& block) override {
    list_chunks(block, offset_, entries_);
    for_each_chunk(block, [&](Bytes chunk) { queue(chunk); });
    flush();
  }

  void finish() override {
    std::string pointer;
    append_field(pointer, field::FooterOffset, offset_);
    append_field(pointer, field::Magic, kPostscriptMagic);
    RecordList footer;
    footer.add(summary(entries_.count));
    footer.add(entries_);
    write_chunk(footer.to_chunk());
    pad();
    RecordList postscript;
    for (int copy = 0; copy < 3; ++copy) postscript.add(pointer);
    write_chunk(postscript.to_chunk());
    pad();
  }

 private:
  std::string summary(int64_t records) const {
    std::string fields;
    append_field(fields, field::Version, kVersion);
    append_field(fields, field::Chunks, records);
    append_field(fields, field::AllRecords, records);
    append_field(fields, field::Options, options_);
    std::string message;
    append_field(message, 1, fields);
    return message;
  }

  void pad() {
    if (const int64_t size = padding_bytes(offset_); size > 0) {
      write_chunk(make_chunk(ChunkType::Padding, std::string(size - kHeaderBytes, 0)));
    }
  }

  void write_chunk(Bytes chunk) {
    queue(chunk);
    flush();
  }

  void queue(Bytes chunk) {
    const int64_t start = offset_;
    const int64_t end = end_with_markers(start, std::ssize(chunk));
    while (!chunk.empty()) {
      if (offset_ % kMarkerSpacing == 0) {
        Marker& marker = markers_.emplace_back();
        store(&marker[8], offset_ - start);
        store(&marker[16], end - offset_);
        store(marker.data(), hash(Bytes(marker).subspan(8)));
        queue_piece(marker);
      }
      const Bytes piece = chunk.first(std::min(std::ssize(chunk), kMarkerSpacing - offset_ % kMarkerSpacing));
      queue_piece(piece);
      chunk = chunk.subspan(piece.size());
    }
  }

  void queue_piece(Bytes piece) {
    offset_ += std::ssize(piece);
    if (!queued_.empty() && std::to_address(queued_.back().end()) == piece.data()) {
      queued_.back() = {queued_.back().data(), queued_.back().size() + piece.size()};
    } else {
      queued_.push_back(piece);
    }
  }

  void flush() {
    sink_->write_pieces(queued_);
    queued_.clear();
    markers_.clear();
  }

  using Marker = std::array<uint8_t, kMarkerBytes>;

  ByteSink* sink_;
  std::string options_;
  int64_t offset_ = 0;
  RecordList entries_;
  std::vector<Bytes> queued_;
  std::deque<Marker> markers_;
};

}  // namespace

EncodedBlock encode(const Batch& batch, std::optional<int> zstd_level, BufferPool& pool) {
  EncodedBlock block{.rows = batch.rows};
  example::RowEncoder rows(batch);
  GrowingBuffer piece(pool);
  GrowingBuffer record(pool);
  std::string start;
  for (int64_t row = 0; row < batch.rows; ++row) {
    const int64_t size = rows.measure(row);
    start_data(start, size, zstd_level.has_value());
    Buffer compressed;
    if (zstd_level) {
      record.truncate(0);
      rows.write(record.extend(size));
      compressed = compress(Codec::Zstd, *zstd_level, record.bytes(), pool);
    }
    const int64_t chunk_bytes = kHeaderBytes + std::ssize(start) + (zstd_level ? compressed.size() : size);
    if (piece.size() > 0 && piece.size() + chunk_bytes > kPieceBytes) block.pieces.push_back(piece.finish());
    piece.plan(kPieceBytes);
    const std::span chunk(piece.extend(chunk_bytes), chunk_bytes);
    uint8_t* rest = std::ranges::copy(as_bytes(start), &chunk[kHeaderBytes]).out;
    if (zstd_level) {
      copy_bytes(rest, compressed.data(), compressed.size());
    } else {
      rows.write(rest);
    }
    seal(chunk, ChunkType::Records, 1, size);
  }
  if (piece.size() > 0) block.pieces.push_back(piece.finish());
  return block;
}

std::unique_ptr<ShardWriter> start_file(std::optional<int> zstd_level, ByteSink& sink) {
  return std::make_unique<FileWriter>(zstd_level, sink);
}

}  // namespace headrace::arrayrecord
