#pragma once

#include <string>
#include <vector>

#include "headrace/io/cache/lock_file.h"

namespace headrace::io::cache {

/// The cache's own folder, inside the one that the user named, so that it never meets the user's files.
/// Everything in it is reached through one descriptor, which is what was checked to be private.
class Folder {
 public:
  /// Creates both folders as needed.
  explicit Folder(const std::string& path);

  int number() const { return folder_.number(); }
  std::vector<std::string> list() const;
  /// Whether the file is gone now.
  bool remove(const std::string& name) const;

 private:
  LockFile folder_;
};

}  // namespace headrace::io::cache
