#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <span>

#include "headrace/codec/stream_decoder.h"
#include "headrace/io/cached_source.h"
#include "headrace/io/storage.h"

namespace headrace {

struct Fetching {
  NextUse next_use = kNeverAgain;
  /// What is on its way, beyond what is being read.
  int64_t ahead_bytes = 0;
  /// Leaves a file that is not compressed in any mapping. All that touches it is then within an io::MappedReading.
  bool is_in_place = false;
};

/// A file's bytes from front to back, decompressed. For one thread at a time.
class FileStream {
 public:
  FileStream(std::shared_ptr<File> file, Wrapping wrapping, Fetching fetching)
      : file_(std::move(file)),
        decoder_(StreamDecoder::start(wrapping)),
        fetching_(fetching),
        is_compressed_(wrapping != Wrapping::None) {}

  /// Fills less than `output` only at the end.
  int64_t read(std::span<uint8_t> output);
  /// Moves on to the range's end, and gives it where it is mapped, followed by BufferPool::kSlack readable bytes. It
  /// may start among bytes that have been read. Empty, without moving, if it cannot be read so.
  Buffer read_in_place(ByteRange range);
  /// The same in the pool, with one copy where `read` takes two.
  Buffer read_from_page_cache(ByteRange range);
  /// How much of the file has been used.
  int64_t stored_position() const { return read_to_ - std::ssize(input_); }

 private:
  struct Chunk {
    ByteRange range;
    std::shared_ptr<ByteSource> source;
  };

  /// And then as far ahead as is wanted. `end` lies past what has been read.
  void fetch_up_to(int64_t end);
  void read_chunk();

  std::shared_ptr<File> file_;
  std::unique_ptr<StreamDecoder> decoder_;
  Fetching fetching_;
  bool is_compressed_;
  std::deque<Chunk> ahead_;
  int64_t fetched_to_ = 0;
  int64_t read_to_ = 0;
  Buffer chunk_;
  io::Window mapping_;
  /// What is left of the chunk.
  Bytes input_;
};

/// A file's first bytes, decompressed: `size` of them, unless it has fewer.
Buffer read_decompressed_head(ByteSource& file, Wrapping wrapping, int64_t size, BufferPool& pool);

/// The first bytes as they are stored, which say how.
Buffer read_stored_head(ByteSource& file);

}  // namespace headrace
