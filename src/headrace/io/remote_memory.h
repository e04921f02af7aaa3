#pragma once

#include <cstdint>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "headrace/base/process.h"
#include "headrace/io/remote_extents.h"

namespace headrace::io {

/// What one process has learnt from a store, so that it need not ask again. Thread-safe.
class RemoteMemory {
 public:
  bool is_of_this_process() const { return owner_.is_current(); }

  /// The outer value says whether it is known, from a look at the path or at its folder.
  std::optional<std::optional<FileStatus>> status(const std::string& url);
  void add_status(const std::string& url, std::optional<FileStatus> status);
  std::optional<std::vector<FileStatus>> listing(const std::string& folder);
  /// The entries are sorted by path.
  void add_listing(const std::string& folder, std::vector<FileStatus> entries);

  /// Footers and headers, which every pass over a file reads again.
  std::vector<HeldBytes> metadata(const FileStatus& file);
  /// Replaces the file's, if there is room. Nothing is evicted: passes are cyclic, so the oldest is needed soonest.
  void keep_metadata(const FileStatus& file, std::vector<HeldBytes> held);
  BufferPool& metadata_pool() { return metadata_pool_; }

 private:
  OwningProcess owner_;
  BufferPool metadata_pool_{4 * kMiB};
  std::mutex mutex_;
  std::map<std::string, std::optional<FileStatus>> statuses_;
  std::map<std::string, std::vector<FileStatus>> listings_;
  /// By identity and version.
  std::map<std::pair<std::string, std::string>, std::vector<HeldBytes>> metadata_;
  int64_t metadata_bytes_ = 0;
};

}  // namespace headrace::io
