#include "headrace/dataset/folder_walker.h"

#include <algorithm>

#include "headrace/dataset/found_file.h"
#include "headrace/dataset/job_output.h"
#include "headrace/io/url.h"

namespace headrace {

FolderWalker::FolderWalker(const Storage& storage, const std::filesystem::path& root, const Poll& poll)
    : storage_(storage), poll_(poll) {
  if (is_url(root.native())) return;
  // A link to a folder above the root is a cycle too, and would bring in the root's neighbours. The names before a
  // ".." are not above the root.
  for (auto path = root; path.has_relative_path() && path.filename() != "..";) {
    path = path.parent_path();
    if (const std::optional<FileStatus> folder = storage.stat(path)) enclosing_.push_back(folder->identity);
  }
}

void FolderWalker::look_ahead(std::span<const FileStatus> entries, const NameFilter& will_enter) const {
  std::vector<const FileStatus*> folders;
  for (const FileStatus& entry : entries) {
    if (entry.is_directory && storage_.is_remote(entry) && will_enter(name_of(entry))) folders.push_back(&entry);
  }
  parallel_for(folders.size(), kRemoteThreads, [&](size_t index) { storage_.list(folders[index]->path); }, poll_);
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
