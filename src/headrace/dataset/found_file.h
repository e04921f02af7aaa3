#pragma once

#include <filesystem>
#include <string>

#include "headrace/io/storage.h"

namespace headrace {

/// A file that a source leads to.
struct FoundFile {
  FileStatus status;
  /// Its path below the source. Only these names say which split and partition it belongs to.
  std::filesystem::path below_source;
  /// Whether the user or a manifest asked for it, so that it must be data whatever it looks like.
  bool is_named = false;
  /// The split that a manifest puts it in, if any.
  std::string stated_split;
};

inline std::string name_of(const FileStatus& entry) { return entry.path.substr(entry.path.rfind('/') + 1); }

inline bool is_broken_link(const FileStatus& entry) { return entry.size < 0; }

}  // namespace headrace
