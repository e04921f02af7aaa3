#pragma once

#include <cstdint>
#include <string>

#include "headrace/dataset/dataset.h"
#include "headrace/job/unit_runner.h"

namespace headrace {

struct BuiltIndex {
  std::string root;
  /// See index_name_beside and index_name_apart.
  std::string name_beside;
  std::string name_apart;
  /// Empty if a manifest already lists every file.
  std::string contents;
  int64_t files = 0;
  int64_t rows = 0;
  int64_t stored_bytes = 0;
};

/// Surveys a folder or glob afresh, in all its splits. The caller stores the result.
/// Of the options, only those about the format count.
BuiltIndex build_index(const std::string& source, const OpenOptions& options, const Storage& storage,
                       const Formats& formats, const Progress& progress);

}  // namespace headrace
