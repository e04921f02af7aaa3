#pragma once

#include <optional>
#include <string>
#include <vector>

#include "headrace/dataset/found_file.h"
#include "headrace/dataset/indexes.h"
#include "headrace/dataset/manifests.h"
#include "headrace/dataset/recognition.h"

namespace headrace {

/// A folder, and the glob below it, if the source is one.
struct SourcePlace {
  std::string root;
  std::string pattern;
};

/// Turns paths, folders and globs into data files. Its members outlive it.
struct Discovery {
  const Storage& storage;
  ScopedSession& session;
  const Recogniser& recogniser;
  const std::optional<std::string>& split;
  const Poll& poll;
  IndexChoice index_choice;
  /// Without this or `split`, several splits are an error.
  bool takes_all_splits = false;
  Indexes indexes{storage, session, recogniser, index_choice};
  mutable Manifests manifests{storage, session, recogniser, poll};

  /// In order, with absolute paths. Every source gives at least one file, and no file comes twice.
  std::vector<FoundFile> find_files(const std::vector<std::string>& sources) const;
  /// Of a source that gives files. A single file has none, which is an error.
  SourcePlace place_of(const std::string& source) const;
};

}  // namespace headrace
