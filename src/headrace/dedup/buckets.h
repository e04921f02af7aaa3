#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "headrace/base/buffer_pool.h"
#include "headrace/dedup/spill.h"

namespace headrace::dedup {

/// Where some of a bucket's entries were written.
struct Section {
  size_t bucket = 0;
  ByteRange range;
};

/// Sorts entries of one size into buckets. Whenever they fill its memory, it writes every bucket out as a section.
class Buckets {
 public:
  Buckets(size_t count, int64_t entry_bytes, int64_t memory, ByteSink& sink);

  /// Room for one entry.
  uint8_t* add(size_t bucket) {
    Room& room = rooms_[bucket];
    if (room.next == room.end) [[unlikely]] {
      add_chunk(bucket);
    }
    uint8_t* entry = room.next;
    room.next += entry_bytes_;
    return entry;
  }

  template <class Entry>
  void add(size_t bucket, const Entry& entry) {
    store(add(bucket), entry);
  }

  /// Writes what it holds, and gives all the sections in the order of their buckets.
  std::vector<Section> finish();

  /// Empties a bucket into `visit`, which may add to the others. `spill` is the sink.
  void drain(size_t bucket, Spill& spill, const std::function<void(Bytes)>& visit);

 private:
  /// What is free of a bucket's last chunk.
  struct Room {
    uint8_t* next = nullptr;
    uint8_t* end = nullptr;
  };

  void add_chunk(size_t bucket);
  void allocate_chunks();
  std::vector<std::span<uint8_t>> take_chunks(size_t bucket);
  void write_all();

  int64_t entry_bytes_;
  int64_t chunk_bytes_;
  int64_t unallocated_;
  ByteSink& sink_;
  std::vector<Room> rooms_;
  std::vector<std::vector<uint8_t*>> chunks_;
  std::vector<std::vector<ByteRange>> written_;
  BufferPool pool_{0};
  std::vector<Buffer> slabs_;
  std::vector<uint8_t*> free_chunks_;
};

}  // namespace headrace::dedup
