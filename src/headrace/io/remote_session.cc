#include "headrace/io/remote_session.h"

#include <algorithm>
#include <utility>

#include "headrace/io/file_range.h"
#include "headrace/io/local_session.h"
#include "headrace/io/remote_block.h"
#include "headrace/io/url.h"

namespace headrace::io {
namespace {

// A read near the end of a file brings in this much of it, which is most footers in one round trip.
constexpr int64_t kTailBytes = 32 * kKiB;
constexpr int64_t kSmallestMetadataRead = 4 * kKiB;
constexpr int64_t kKeptBytes = 32 * kMiB;
constexpr int64_t kMostAhead = 16 * kMiB;

/// Its own reads are of metadata, which it keeps: formats come back to it, and blocks need not download it again.
// NOLINTNEXTLINE(misc-multiple-inheritance): the second base only gives it a pointer to itself.
class RemoteFile final : public File, public std::enable_shared_from_this<RemoteFile> {
 public:
  RemoteFile(std::shared_ptr<RemoteObject> object, const ReadOptions& options, std::shared_ptr<RemoteMemory> memory)
      : object_(std::move(object)),
        options_(options),
        memory_(std::move(memory)),
        metadata_(object_,
                  {.pool = &memory_->metadata_pool(),
                   .waited_nanoseconds = &options.counters->nanoseconds,
                   .next_use = std::nullopt,
                   .kept_bytes = kKeptBytes,
                   .most_ahead = kMostAhead},
                  memory_->metadata(object_->status())) {}

  ~RemoteFile() override {
    if (memory_->is_of_this_process()) memory_->keep_metadata(object_->status(), metadata_.held({0, size()}));
  }
  RemoteFile(const RemoteFile&) = delete;
  RemoteFile& operator=(const RemoteFile&) = delete;

  int64_t size() const override { return object_->status().size; }

  Buffer read(ByteRange range) override {
    check_range(range, size());
    return options_.pool->copy(metadata_.read(range, widened(range), size()).bytes());
  }

  void will_read(ByteRange range) override {
    if (range.size > 0 && range.fits(size())) metadata_.request(range, widened(range));
  }

  std::shared_ptr<ByteSource> fetch(std::vector<ByteRange> ranges, int64_t memory_limit, NextUse next_use) override {
    if (is_tiny()) {
      will_read({0, size()});
      return shared_from_this();
    }
    const RemoteExtents::Settings settings{.pool = options_.pool,
                                           .waited_nanoseconds = &options_.counters->nanoseconds,
                                           .next_use = next_use,
                                           .lender = &metadata_};
    return std::make_shared<RemoteBlock>(shared_from_this(), object_, settings, RangeSet(std::move(ranges), size()),
                                         memory_limit);
  }

 private:
  /// Whether all of it counts as metadata.
  bool is_tiny() const { return size() <= 2 * kTailBytes; }

  ByteRange widened(ByteRange range) const {
    if (is_tiny()) return {0, size()};
    if (range.end() <= size() - kTailBytes) return {range.offset, std::max(range.size, kSmallestMetadataRead)};
    const int64_t start = std::min(range.offset, size() - kTailBytes);
    return {start, size() - start};
  }

  std::shared_ptr<RemoteObject> object_;
  const ReadOptions& options_;
  std::shared_ptr<RemoteMemory> memory_;
  RemoteExtents metadata_;
};

// Downloads in flight cannot be evicted. If they filled the cache, what is about to be read would go in their stead.
int64_t most_running_bytes(const std::optional<CacheSettings>& cache) {
  return cache ? std::clamp<int64_t>(cache->limit / 8, 1, kMostRunningBytes) : kMostRunningBytes;
}

class RemoteSession final : public ReadSession {
 public:
  RemoteSession(std::shared_ptr<const RemoteStore> store, std::shared_ptr<RemoteMemory> memory, ReadOptions options)
      : options_(std::move(options)),
        local_(start_local_session(options_)),
        memory_(std::move(memory)),
        queue_(std::move(store), options_.counters, most_running_bytes(options_.cache)) {}

  std::shared_ptr<File> open(const FileStatus& file) override {
    if (!is_url(file.path)) return local_->open(file);
    return std::make_shared<RemoteFile>(std::make_shared<RemoteObject>(file, *queue_, cache()), options_, memory_);
  }

  void cancel() override { queue_->close(); }
  void close_descriptors() override { local_->close_descriptors(); }

 private:
  std::shared_ptr<NodeCache> cache() {
    const std::scoped_lock lock(mutex_);
    if (options_.cache && !cache_) cache_ = std::make_shared<NodeCache>(*options_.cache, options_.run);
    return cache_;
  }

  ReadOptions options_;
  std::unique_ptr<ReadSession> local_;
  std::shared_ptr<RemoteMemory> memory_;
  OwnedQueue queue_;
  std::mutex mutex_;
  std::shared_ptr<NodeCache> cache_;
};

}  // namespace

std::unique_ptr<ReadSession> start_remote_session(std::shared_ptr<const RemoteStore> store,
                                                  std::shared_ptr<RemoteMemory> memory, ReadOptions options) {
  return std::make_unique<RemoteSession>(std::move(store), std::move(memory), std::move(options));
}

}  // namespace headrace::io
