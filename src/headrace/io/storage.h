#pragma once

#include <cstdint>
#include <functional>
#include <limits>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "headrace/base/buffer_pool.h"
#include "headrace/base/byte_source.h"
#include "headrace/base/counter.h"

// The seam to storage. Errors name the action and the cause; callers add the path of a file that they read.
namespace headrace {

struct FileStatus {
  std::string path;
  bool is_directory = false;
  int64_t size = 0;
  int64_t modified_nanoseconds = 0;
  /// The same for every path that leads to this file or folder. A store without links gives the path.
  std::string identity;
  /// Of a remote file: differs whenever its bytes do. Empty if the store cannot tell, and then nothing is cached.
  std::string version;
  /// Of the repository that holds it, if any. A saved state is for one commit.
  std::string commit;
};

/// How blocks of local files are read. Auto chooses by whether they are in the page cache.
enum class IoMode : uint8_t { Auto, Mmap, Pread, Direct };

struct IoCounters {
  /// Mapped bytes count too, once they are asked for.
  Counter bytes;
  /// Those of `bytes` that came from a remote store, and not from the cache.
  Counter downloaded_bytes;
  /// A request is one buffered or direct read, one range of a mapping being faulted in, or one ranged download.
  Counter requests;
  /// Remote requests that failed and were made again.
  Counter retries;
  /// How long readers waited for bytes.
  Counter nanoseconds;
  /// How long each request took. Direct ones that are submitted together last until all have completed.
  Histogram latencies;
};

/// Where a node's ranks keep what they have downloaded.
struct CacheSettings {
  std::string folder;
  int64_t limit = 0;
};

/// When bytes are needed again, in epochs from the start of a run: 2.5 is half way through the third.
using NextUse = double;
inline constexpr NextUse kNeverAgain = std::numeric_limits<double>::infinity();

/// The pool, the counters and the session outlive every file and fetch. Buffers may outlive them all.
struct ReadOptions {
  IoMode mode = IoMode::Pread;
  BufferPool* pool = nullptr;
  IoCounters* counters = nullptr;
  /// Runs a job that blocks on storage on another thread. The job does not throw, and may be dropped unrun.
  /// Without this, such jobs run when their bytes are needed.
  std::function<void(std::function<void()>)> in_background;
  /// About how many bytes will be read before any is read again, which says whether caching them can help.
  int64_t working_set_bytes = 0;
  /// For remote files. Without it nothing is kept.
  std::optional<CacheSettings> cache;
  /// The same on all ranks of a run, whose next uses are therefore comparable.
  uint64_t run = 0;
};

/// An open file. Its own `read` copies into the pool, and suits metadata.
class File : public ByteSource {
 public:
  /// Starts to bring in a block's ranges, without waiting, and gives the source to read them from. That source serves
  /// the rest of the file too, and holds at most about `memory_limit` bytes of its own: a larger block is read piece by
  /// piece. It keeps this file alive. Two Files never share memory, but two fetches from one File may.
  virtual std::shared_ptr<ByteSource> fetch(std::vector<ByteRange> ranges, int64_t memory_limit, NextUse next_use) = 0;
};

/// One pass over some files. It bounds the descriptors that they hold, however many are open. Thread-safe.
class ReadSession {
 public:
  virtual ~ReadSession() = default;
  /// Reading fails if the file no longer has this status.
  virtual std::shared_ptr<File> open(const FileStatus& file) = 0;
  /// Makes reads fail that wait for a remote store, now or later, so that their threads can be joined at once.
  virtual void cancel() {}
  /// For a pause, in which nothing is read. Files stay open, and get a descriptor again when they need one.
  virtual void close_descriptors() {}
};

/// Thread-safe, and usable after a fork.
class Storage {
 public:
  virtual ~Storage() = default;
  /// Follows links. Nothing if there is no such path.
  virtual std::optional<FileStatus> stat(const std::string& path) const = 0;
  /// A folder's entries, sorted by name. Links are followed; a broken one is listed as a file of size -1.
  virtual std::vector<FileStatus> list(const std::string& folder) const = 0;
  /// Whether reading this file means downloading it, so that requests are slow and many should be in flight.
  virtual bool is_remote(const FileStatus& /*file*/) const { return false; }
  virtual std::unique_ptr<ReadSession> start_reading(ReadOptions options) const = 0;
};

}  // namespace headrace
