#pragma once

#include <memory>
#include <string>
#include <vector>

#include "headrace/dataset/dataset.h"
#include "headrace/job/finding.h"
#include "headrace/job/unit_runner.h"

namespace headrace {

struct Triage {
  /// The paths of the files that open together.
  std::vector<std::string> good_files;
  /// One for each of the others.
  std::vector<Finding> findings;
};

/// Finds every file that keeps a dataset from opening, where Dataset::open names only the first.
/// Where schemas conflict, the earlier file is taken to be right. Progress is in files.
Triage triage(const std::vector<std::string>& sources, const OpenOptions& options,
              const std::shared_ptr<const Storage>& storage, const Formats& formats, const Progress& progress = {});

}  // namespace headrace
