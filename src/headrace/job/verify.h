#pragma once

#include <cstdint>
#include <vector>

#include "headrace/dataset/dataset.h"
#include "headrace/job/finding.h"
#include "headrace/job/unit_runner.h"

namespace headrace {

struct Verification {
  /// These two count the files without a finding.
  int64_t rows = 0;
  int64_t stored_bytes = 0;
  /// The first fault of each bad file, in the order of the files.
  std::vector<Finding> findings;
};

/// Decodes the dataset's columns, and checks that text is UTF-8. Of a slice, files of blocks are checked whole.
/// Progress is in bytes of files.
Verification verify(const Dataset& dataset, const Progress& progress = {});

}  // namespace headrace
