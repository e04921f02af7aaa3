#include "headrace/dataset/records/file_stream.h"

#include <algorithm>

#include "headrace/base/error.h"

namespace headrace {
namespace {

// The first chunks are small, so that the first rows come soon and a sample downloads little.
constexpr int64_t kFirstChunkBytes = 512 * kKiB;
constexpr int64_t kChunkBytes = 2 * kMiB;
constexpr int64_t kStoredHeadBytes = 16 * kKiB;
constexpr int64_t kHeadStepBytes = 128 * kKiB;

/// `refill` gives the input more bytes, or returns false at the end.
template <class Refill>
int64_t fill(std::span<uint8_t> output, StreamDecoder& decoder, Bytes& input, const Refill& refill) {
  const int64_t wanted = std::ssize(output);
  while (!output.empty()) {
    const size_t left = input.size() + output.size();
    decoder.decode(input, output);
    if (input.size() + output.size() < left) continue;
    if (!input.empty()) corrupt("the compressed data is damaged");
    if (refill()) continue;
    if (decoder.is_whole()) break;
    throw Error(ErrorKind::Corrupt, "the compressed data ends too early: the file is truncated",
                "copy the file again from where it was written");
  }
  return wanted - std::ssize(output);
}

}  // namespace

int64_t FileStream::read(std::span<uint8_t> output) {
  return fill(output, *decoder_, input_, [this] {
    if (read_to_ == file_->size()) return false;
    read_chunk();
    return true;
  });
}

Buffer FileStream::read_in_place(ByteRange range) {
  if (!fetching_.is_in_place || range.size == 0 || range.end() <= stored_position()) return {};
  if (input_.empty()) {
    fetch_up_to(read_to_ + 1);
    if (io::CachedSource::mapping_of(*ahead_.front().source).mapped == nullptr) return {};
    read_chunk();
  }
  if (!mapping_.range.contains(range) || !io::MappedReading::admit(*mapping_.mapped)) return {};
  Buffer bytes({mapping_.data, mapping_.data.get() + (range.offset - mapping_.range.offset)}, range.size);
  while (read_to_ < range.end()) read_chunk();
  input_ = chunk_.bytes().last(read_to_ - range.end());
  return bytes;
}

Buffer FileStream::read_from_page_cache(ByteRange range) {
  if (is_compressed_ || !input_.empty() || range.end() <= read_to_) return {};
  fetch_up_to(range.end());
  const auto is_cached = [&](const Chunk& chunk) {
    return chunk.range.offset >= range.end() || io::CachedSource::is_in_page_cache(*chunk.source);
  };
  if (!std::ranges::all_of(ahead_, is_cached)) return {};
  Buffer bytes = file_->read(range);
  read_to_ = range.end();
  while (!ahead_.empty() && ahead_.front().range.end() <= read_to_) ahead_.pop_front();
  return bytes;
}

void FileStream::fetch_up_to(int64_t end) {
  while (fetched_to_ < file_->size() &&
         (fetched_to_ < end || fetched_to_ - ahead_.front().range.end() < fetching_.ahead_bytes)) {
    const int64_t size = std::clamp(fetched_to_, kFirstChunkBytes, kChunkBytes);
    const ByteRange range{fetched_to_, std::min(size, file_->size() - fetched_to_)};
    ahead_.push_back({range, file_->fetch({range}, range.size, fetching_.next_use)});
    fetched_to_ = range.end();
  }
}

void FileStream::read_chunk() {
  fetch_up_to(read_to_ + 1);
  const Chunk& next = ahead_.front();
  chunk_ = {};
  chunk_ = next.source->read({read_to_, next.range.end() - read_to_});
  if (fetching_.is_in_place) mapping_ = io::CachedSource::mapping_of(*next.source);
  input_ = chunk_.bytes();
  read_to_ = next.range.end();
  ahead_.pop_front();
}

Buffer read_stored_head(ByteSource& file) { return file.read({0, std::min(file.size(), kStoredHeadBytes)}); }

Buffer read_decompressed_head(ByteSource& file, Wrapping wrapping, int64_t size, BufferPool& pool) {
  Buffer piece = read_stored_head(file);
  Bytes input = piece.bytes();
  int64_t position = piece.size();
  const auto read_more = [&] {
    if (position == file.size()) return false;
    piece = file.read({position, std::min(kHeadStepBytes, file.size() - position)});
    input = piece.bytes();
    position += piece.size();
    return true;
  };
  Buffer head = pool.allocate(size);
  head.shrink(fill({head.data(), static_cast<size_t>(size)}, *StreamDecoder::start(wrapping), input, read_more));
  return head;
}

}  // namespace headrace
