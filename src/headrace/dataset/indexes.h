#pragma once

#include <optional>
#include <span>
#include <string>

#include "headrace/dataset/dataset.h"
#include "headrace/dataset/index.h"

namespace headrace {

/// The name of the index of `root/pattern`, if it lies in `root`.
std::string index_name_beside(std::string_view pattern);
/// The same, if it lies in the user's own folder.
std::string index_name_apart(std::string_view root, std::string_view pattern);

/// Finds indexes, and gives files their records from them. The arguments outlive it.
class Indexes {
 public:
  Indexes(const Storage& storage, ScopedSession& session, const Recogniser& recogniser, const IndexChoice& choice)
      : storage_(storage), session_(session), recogniser_(recogniser), choice_(choice) {}

  /// The one that was chosen, or else the user's own. It outranks any that lies with the data, which may be stale
  /// and read-only.
  std::optional<FoundIndex> find_apart(const std::string& root, const std::string& pattern) const;
  /// One among a folder's entries, or the one that a job left.
  std::optional<FoundIndex> find_in(std::span<const FileStatus> entries) const;
  /// The glob's own, or else its root folder's.
  std::optional<FoundIndex> find_for_glob(const std::string& root, const std::string& pattern) const;

  /// `files` are all that `root/pattern` leads to. It is an error if one has gone, or is known to have changed.
  /// One that is new is only marked, since it may not be data.
  void apply(const FoundIndex& found, const std::string& root, const std::string& pattern,
             std::span<FoundFile> files) const;

 private:
  std::optional<FoundIndex> read(const std::optional<FileStatus>& file) const;
  std::optional<FoundIndex> read_job_index(const std::string& folder) const;

  const Storage& storage_;
  ScopedSession& session_;
  const Recogniser& recogniser_;
  const IndexChoice& choice_;
};

}  // namespace headrace
