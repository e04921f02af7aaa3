#include "headrace/dataset/glob.h"

#include <fnmatch.h>

#include <map>
#include <span>
#include <string>

#include "headrace/dataset/file_names.h"
#include "headrace/dataset/folder_walker.h"
#include "headrace/dataset/found_file.h"

namespace headrace {
namespace {

constexpr std::string_view kAnyFolders = "**";

bool matches(const std::string& pattern, const std::string& name) {
  if (name == pattern) return true;
  return fnmatch(pattern.c_str(), name.c_str(), FNM_NOESCAPE) == 0 && (!is_hidden(name) || is_hidden(pattern));
}

class Glob {
 public:
  Glob(const Storage& storage, const FileStatus& root, const std::filesystem::path& pattern, const Poll& poll)
      : walker_(storage, root.path, poll) {
    for (const auto& part : pattern) {
      if (parts_.empty() || part != kAnyFolders || parts_.back() != kAnyFolders) parts_.push_back(part);
    }
    if (parts_.back() == kAnyFolders) parts_.emplace_back("*");
    // This reaches every file by itself, so the folders on the way would only bring them in again.
    matches_folders_ = parts_.size() < 2 || parts_.back() != "*" || parts_[parts_.size() - 2] != kAnyFolders;
    descend(root, 0);
  }

  std::vector<FileStatus> sorted_matches() && {
    std::vector<FileStatus> sorted;
    sorted.reserve(matches_.size());
    for (auto& [path, entry] : matches_) sorted.push_back(std::move(entry));
    return sorted;
  }

 private:
  void descend(const FileStatus& folder, size_t part) {
    walker_.enter(folder, [&](std::span<const FileStatus> entries) {
      walker_.look_ahead(entries, [&](const std::string& name) {
        return parts_[part] == kAnyFolders ? !is_hidden(name) : matches(parts_[part], name);
      });
      for (const FileStatus& entry : entries) match(entry, part);
    });
  }

  void match(const FileStatus& entry, size_t part) {
    const std::string name = name_of(entry);
    if (parts_[part] == kAnyFolders) {
      match(entry, part + 1);
      if (entry.is_directory && !is_hidden(name)) descend(entry, part);
    } else if (!matches(parts_[part], name)) {
      return;
    } else if (part + 1 < parts_.size()) {
      if (entry.is_directory) descend(entry, part + 1);
    } else if (matches_folders_ || !entry.is_directory) {
      matches_.emplace(entry.path, entry);
    }
  }

  FolderWalker walker_;
  std::vector<std::string> parts_;
  bool matches_folders_ = true;
  std::map<std::filesystem::path, FileStatus> matches_;
};

}  // namespace

bool has_wildcard(std::string_view text) { return text.find_first_of("*?[") != std::string_view::npos; }

std::vector<FileStatus> expand_glob(const Storage& storage, const FileStatus& root,
                                    const std::filesystem::path& pattern, const Poll& poll) {
  return Glob(storage, root, pattern, poll).sorted_matches();
}

}  // namespace headrace
