#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "headrace/io/storage.h"

namespace headrace::io {

/// One version of one remote file. Only a hash of the two is stored.
struct CacheKey {
  /// Without credentials, and with whatever tells two stores apart, such as the endpoint.
  std::string_view url;
  /// Differs whenever the bytes do: an ETag, or the size and the time of modification.
  std::string_view version;
};

/// Downloaded bytes, kept on disk for every process of one user on one node. Thread-safe, and usable after a fork.
/// While one exists, its run counts as live, and what the run has cached is evicted by next use.
class NodeCache {
 public:
  /// What a run has read last, up to the limit over this, is spared, since its other ranks may be about to read it.
  static constexpr int64_t kRecentShare = 16;

  /// Fills `into` with exactly this range of the key's version, or throws. It must not read through the cache.
  using Download = std::function<void(ByteRange range, uint8_t* into)>;
  /// Called every few milliseconds while somebody else downloads the wanted bytes. It may throw to stop waiting.
  using Waiting = std::function<void()>;

  /// Creates the folder, so make one only when a remote file is read. Refuses a folder that is not the user's alone.
  NodeCache(const CacheSettings& settings, uint64_t run);
  ~NodeCache();
  NodeCache(const NodeCache&) = delete;
  NodeCache& operator=(const NodeCache&) = delete;

  /// Fills `into` with the range, and returns how many of its bytes came from the cache. Each part that is neither
  /// cached nor being downloaded is downloaded on this thread, one after the other, and becomes one entry: so call
  /// this once per request, from many threads. Metadata has no `next_use`. What finds no room is not kept.
  int64_t read(CacheKey key, ByteRange range, std::optional<NextUse> next_use, uint8_t* into, const Download& download,
               const Waiting& waiting = {});

  /// The space that the cache in this folder takes now.
  static int64_t disk_bytes(const std::string& folder);

 private:
  class Reader;
  std::unique_ptr<Reader> reader_;
};

}  // namespace headrace::io
