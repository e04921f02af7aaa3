#pragma once

#include <algorithm>
#include <filesystem>
#include <span>
#include <string>
#include <string_view>

#include "headrace/format/manifest.h"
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
  /// Its kind is null until a manifest, an index or a survey has supplied it.
  ShardRecord record;
  /// The path of an index of ours that covers it. If there is no record, that index lacks the file.
  std::shared_ptr<const std::string> index;
};

inline std::string_view name_in(const FileStatus& entry) {
  return std::string_view(entry.path).substr(entry.path.rfind('/') + 1);
}
inline std::string name_of(const FileStatus& entry) { return std::string(name_in(entry)); }

/// The entry lies in or below the folder.
inline std::string_view path_below(std::string_view folder, const FileStatus& entry) {
  return std::string_view(entry.path).substr(folder.find_last_not_of('/') + 2);
}

/// Searches a folder's listing. Null if it has no such entry.
inline const FileStatus* find_entry(std::span<const FileStatus> entries, std::string_view name) {
  const auto found = std::ranges::lower_bound(entries, name, {}, name_in);
  return found != entries.end() && name_in(*found) == name ? &*found : nullptr;
}

inline bool is_broken_link(const FileStatus& entry) { return entry.size < 0; }

}  // namespace headrace
