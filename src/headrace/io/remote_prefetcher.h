#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <utility>
#include <vector>

#include "headrace/io/storage.h"

namespace headrace::io {

/// One visit to a file, and what it is sure to read.
struct Visit {
  const FileStatus* file = nullptr;
  /// May be empty.
  ByteRange sure;
  /// Whether that is fetched from front to back. If not, it is one download, which is kept for the whole visit.
  bool is_in_order = false;
  NextUse next_use = kNeverAgain;
  /// What the visitor fetches ahead by itself.
  int64_t own_bytes = 0;
};

/// Downloads ahead of a row of visits, in large requests and across the files' borders.
/// The statuses, the session and the pool outlive it and its files. Thread-safe.
class Prefetcher : public std::enable_shared_from_this<Prefetcher> {
 public:
  /// It is ahead by an eighth of `most_bytes` at first, and by more as they are used.
  Prefetcher(std::vector<Visit> visits, ReadSession& session, BufferPool& pool, int64_t most_bytes)
      : visits_(std::move(visits)), session_(session), pool_(pool), most_bytes_(most_bytes) {}

  /// Says that the visits before this one are over, and starts on those from here.
  void reach(size_t visit);
  /// It opens the visit's file, which must not be over, with its downloads, and other files as they are.
  std::unique_ptr<ReadSession> session_for(size_t visit);

 private:
  struct Downloads;
  class VisitedFile;

  int64_t window() const;
  const std::shared_ptr<Downloads>& begin(size_t visit);
  void start_download(Downloads& downloads);
  void top_up();
  void pass(Downloads& downloads, int64_t offset);
  std::shared_ptr<ByteSource> find(Downloads& downloads, ByteRange range, bool passes_earlier);

  std::vector<Visit> visits_;
  ReadSession& session_;
  BufferPool& pool_;
  int64_t most_bytes_;

  std::mutex mutex_;
  std::map<size_t, std::shared_ptr<Downloads>> begun_;
  /// The first that may have downloads left to start.
  size_t next_visit_ = 0;
  int64_t ahead_bytes_ = 0;
  int64_t passed_bytes_ = 0;
};

}  // namespace headrace::io
