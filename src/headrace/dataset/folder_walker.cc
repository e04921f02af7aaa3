#include "headrace/dataset/folder_walker.h"

#include <algorithm>

#include "headrace/dataset/job_output.h"

namespace headrace {

FolderWalker::FolderWalker(const Storage& storage, const std::filesystem::path& root, const Poll& poll)
    : storage_(storage), poll_(poll) {
  // A link to a folder above the root is a cycle too, and would bring in the root's neighbours. The names before a
  // ".." are not above the root.
  for (auto path = root; path.has_relative_path() && path.filename() != "..";) {
    path = path.parent_path();
    if (const std::optional<FileStatus> folder = storage.stat(path)) enclosing_.push_back(folder->identity);
  }
}

void FolderWalker::enter(const FileStatus& folder, const Action& action) {
  if (std::ranges::find(enclosing_, folder.identity) != enclosing_.end()) return;
  if (poll_) poll_();
  enclosing_.push_back(folder.identity);
  const std::vector<FileStatus> entries = storage_.list(folder.path);
  job_output::require_whole(storage_, folder, entries);
  action(entries);
  enclosing_.pop_back();
}

}  // namespace headrace
