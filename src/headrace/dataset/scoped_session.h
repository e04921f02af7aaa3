#pragma once

#include <memory>
#include <optional>

#include "headrace/io/storage.h"

namespace headrace {

/// A session with a pool and counters of its own, for one caller's reads. Nothing is shared with another, so a
/// new one works after a fork. Thread-safe.
class ScopedSession {
 public:
  explicit ScopedSession(const Storage& storage, IoMode mode = IoMode::Pread,
                         const std::optional<CacheSettings>& cache = {},
                         int64_t idle_bytes = BufferPool::kUsualIdleLimit)
      : storage_(storage),
        pool_(idle_bytes),
        session_(storage.start_reading({.mode = mode, .pool = &pool_, .counters = &counters_, .cache = cache})) {}

  const Storage& storage() const { return storage_; }
  BufferPool& pool() { return pool_; }
  const IoCounters& counters() const { return counters_; }
  ReadSession& session() { return *session_; }
  std::shared_ptr<File> open(const FileStatus& file) { return session_->open(file); }

 private:
  const Storage& storage_;
  BufferPool pool_;
  IoCounters counters_;
  std::unique_ptr<ReadSession> session_;
};

}  // namespace headrace
