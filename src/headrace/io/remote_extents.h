#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "headrace/io/remote_object.h"

namespace headrace::io {

/// Bytes of a file that have arrived.
struct HeldBytes {
  int64_t offset = 0;
  Buffer bytes;

  ByteRange range() const { return {offset, bytes.size()}; }
};

/// The parts of a remote file that are in memory or on their way. It asks for no byte that it holds, and reads ahead
/// of whoever reads in sequence. Thread-safe.
class RemoteExtents {
 public:
  struct Settings {
    BufferPool* pool = nullptr;
    Counter* waited_nanoseconds = nullptr;
    std::optional<NextUse> next_use;
    /// Past this, what has been read is dropped.
    int64_t kept_bytes = 0;
    /// The furthest that it reads ahead of one reader.
    int64_t most_ahead = 0;
    /// Where bytes are copied from, if they are there, instead of being asked for. It outlives this.
    const RemoteExtents* lender = nullptr;
  };

  RemoteExtents(std::shared_ptr<RemoteObject> object, Settings settings, const std::vector<HeldBytes>& held = {});

  /// If any of the range is missing, starts to bring in what is missing of `wanted`, which holds it.
  void request(ByteRange range, ByteRange wanted);
  /// Requests the range, and perhaps what follows it up to `limit`, and waits for it.
  /// The result may share memory with other reads.
  Buffer read(ByteRange range, ByteRange wanted, int64_t limit);
  /// What has arrived of the range, in order.
  std::vector<HeldBytes> held(ByteRange range) const;

 private:
  struct Part {
    ByteRange range;
    std::shared_ptr<Request> request;
  };
  /// One buffer, which several requests may fill.
  struct Extent {
    HeldBytes memory;
    std::vector<Part> parts;
    /// Where the sequence of reads began that led here.
    int64_t sequence_start = 0;
    /// How far it has been read, if at all.
    std::optional<int64_t> read_to;
  };
  using Extents = std::vector<std::shared_ptr<Extent>>;

  Extents overlapping(ByteRange range) const;
  bool covers(ByteRange range) const;
  int64_t sequence_start_of(int64_t offset) const;
  void cover(ByteRange range, int64_t sequence_start);
  void add_extent(ByteRange range, int64_t sequence_start);
  void cover_and_read_ahead(ByteRange range, ByteRange wanted, int64_t limit);
  void mark_read(const Extents& extents, int64_t end);
  void wait_for(const Extent& extent, ByteRange range) const;

  std::shared_ptr<RemoteObject> object_;
  Settings settings_;
  mutable std::mutex mutex_;
  /// By their ends. They do not overlap.
  std::map<int64_t, std::shared_ptr<Extent>> extents_;
  /// The size of those that have been read from.
  int64_t read_bytes_ = 0;
};

}  // namespace headrace::io
