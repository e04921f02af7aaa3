#pragma once

#include <optional>
#include <string>
#include <vector>

#include "headrace/dataset/found_file.h"
#include "headrace/dataset/manifests.h"
#include "headrace/dataset/recognition.h"

namespace headrace {

/// Turns paths, folders and globs into data files. Its members outlive it.
struct Discovery {
  const Storage& storage;
  ScopedSession& session;
  const Recogniser& recogniser;
  const std::optional<std::string>& split;
  const Poll& poll;
  mutable Manifests manifests{storage, session, recogniser, poll};

  /// In order, with absolute paths. Every source gives at least one file, and no file comes twice.
  std::vector<FoundFile> find_files(const std::vector<std::string>& sources) const;
};

}  // namespace headrace
