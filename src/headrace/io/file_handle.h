#pragma once

#include <cstdint>
#include <memory>
#include <utility>

#include "headrace/base/error.h"
#include "headrace/io/descriptor_cache.h"
#include "headrace/io/file_range.h"

namespace headrace::io {

/// What every way of reading a file needs: its descriptors, its bounds, the statistics and plain reads. Thread-safe.
class FileHandle {
 public:
  FileHandle(FileStatus status, const ReadOptions& options, DescriptorCache& descriptors)
      : status_(std::move(status)), options_(options), descriptors_(descriptors) {}
  ~FileHandle() { descriptors_.forget(status_); }
  FileHandle(const FileHandle&) = delete;
  FileHandle& operator=(const FileHandle&) = delete;

  const FileStatus& status() const { return status_; }
  int64_t size() const { return status_.size; }
  const ReadOptions& options() const { return options_; }
  IoCounters& counters() const { return *options_.counters; }

  std::shared_ptr<const Descriptor> descriptor(Access access = Access::Buffered) const {
    return descriptors_.borrow(status_, access);
  }

  void check_holds(ByteRange range) const { check_range(range, size()); }

  /// Copies from the page cache into the pool.
  Buffer read(ByteRange range) const {
    check_holds(range);
    Buffer buffer = options_.pool->allocate(range.size);
    count_request(range, [&] { copy(range, buffer.data()); });
    return buffer;
  }

  /// Fails if the file has changed, even meanwhile. It is not counted.
  void copy(ByteRange range, uint8_t* into) const {
    const auto open = descriptor();
    open->read_exactly(range, into);
    open->check_unchanged(status_);
  }

  /// Runs, times and counts an action that brings in a range.
  template <class Action>
  void count_request(ByteRange range, const Action& action) const {
    const ScopedTimer timer(counters().nanoseconds, &counters().latencies);
    action();
    counters().bytes.add(range.size);
    counters().requests.add(1);
  }

 private:
  FileStatus status_;
  const ReadOptions& options_;
  DescriptorCache& descriptors_;
};

}  // namespace headrace::io
