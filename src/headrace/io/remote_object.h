#pragma once

#include <atomic>
#include <condition_variable>
#include <memory>
#include <mutex>
#include <optional>
#include <utility>

#include "headrace/io/node_cache.h"
#include "headrace/io/remote_queue.h"

namespace headrace::io {

/// One version of a remote file, whose ranges come from the node's cache or else from the store. Thread-safe.
class RemoteObject : public std::enable_shared_from_this<RemoteObject> {
 public:
  /// The cache may be null.
  RemoteObject(FileStatus status, std::shared_ptr<RequestQueue> queue, std::shared_ptr<NodeCache> cache)
      : status_(std::move(status)), queue_(std::move(queue)), cache_(std::move(cache)) {}

  const FileStatus& status() const { return status_; }
  RequestQueue& queue() const { return *queue_; }

  /// Starts to fill `into` with the bytes at `offset`. Metadata has no next use.
  std::shared_ptr<Request> request(int64_t offset, Buffer into, std::optional<NextUse> next_use);

 private:
  class Download;

  void bring(ByteRange range, uint8_t* into, std::optional<NextUse> next_use);
  void download(ByteRange range, uint8_t* into);
  void confirm_download(int64_t download_nanoseconds);

  FileStatus status_;
  std::shared_ptr<RequestQueue> queue_;
  std::shared_ptr<NodeCache> cache_;

  std::mutex mutex_;
  std::condition_variable changed_;
  int running_downloads_ = 0;
  /// Requests for metadata that have not started. Their reader needs them all, so they are worth waiting for.
  std::atomic<int> queued_metadata_ = 0;
  /// Downloads are numbered as they end.
  int64_t ended_downloads_ = 0;
  /// Those that a check has been started for.
  int64_t checked_downloads_ = 0;
  int64_t confirmed_downloads_ = 0;
};

}  // namespace headrace::io
