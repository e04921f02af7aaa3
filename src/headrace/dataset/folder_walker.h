#pragma once

#include <filesystem>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include "headrace/exec/parallel.h"
#include "headrace/io/storage.h"

namespace headrace {

/// Lists folders on the way down a tree, and turns back where a link leads up again.
class FolderWalker {
 public:
  using Action = std::function<void(std::span<const FileStatus> entries)>;
  using NameFilter = std::function<bool(const std::string& name)>;

  /// The storage and the poll outlive it.
  FolderWalker(const Storage& storage, const std::filesystem::path& root, const Poll& poll);

  /// Runs `action`, which may enter further folders, unless the walk is already inside this one.
  /// A job's output that is not whole is an error.
  void enter(const FileStatus& folder, const Action& action);
  /// Lists remote folders together, so that entering each costs no round trip.
  void look_ahead(std::span<const FileStatus> entries, const NameFilter& will_enter) const;

 private:
  const Storage& storage_;
  const Poll& poll_;
  /// The identities of the folders around the present place.
  std::vector<std::string> enclosing_;
};

}  // namespace headrace
