#pragma once

#include <memory>
#include <optional>

#include "headrace/io/storage.h"

namespace headrace {

/// A session with a pool and counters of its own, for the reads of one call. Nothing is shared between calls, so they
/// work after a fork. Thread-safe.
class ScopedSession {
 public:
  explicit ScopedSession(const Storage& storage, IoMode mode = IoMode::Pread,
                         const std::optional<CacheSettings>& cache = {})
      : storage_(storage),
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
