#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "headrace/base/byte_sink.h"

namespace headrace {

/// The seam to storage for writing: a file that appears whole or not at all. Errors name its path.
/// One that is destroyed before its commit, or whose write or commit fails, is discarded.
class OutputFile : public ByteSink {
 public:
  /// Returns once the file has its name and would survive a power cut. It replaces any file of that name.
  virtual void commit() = 0;
  /// As `commit`, but a power cut may undo the naming until the folder is synced, which can wait for other files.
  virtual void place() = 0;
  /// Does nothing after a commit.
  virtual void discard() noexcept = 0;
};

enum class Caching : uint8_t {
  Keep,
  /// For shards. It costs far less CPU, and evicts no input. A file of under 4 MiB is cached all the same.
  Bypass,
  /// For files in a private folder that are read once and removed. They need never reach the disk, so none is synced.
  Only,
};

/// Writes to `.NAME.draft` beside `path`. It takes over a draft that a killed process left, but not a live one's.
std::unique_ptr<OutputFile> create_local_file(std::string path, Caching caching = Caching::Keep);

/// Makes a local file's bytes, or the changes to a folder's entries, survive a power cut.
void sync_local(const std::string& path);

}  // namespace headrace
