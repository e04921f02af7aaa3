#pragma once

#include <span>
#include <string>
#include <vector>

#include "headrace/dataset/found_file.h"
#include "headrace/dataset/scoped_session.h"

// The folders that TensorFlow Datasets writes, NAME/CONFIGURATION/VERSION. In each, dataset_info.json names the splits
// and counts their shards' rows, and features.json gives types and shapes, which records do not have.
namespace headrace::tfds {

struct SplitFile {
  FileStatus status;
  std::string split;
};

/// Empty unless the entries are those of such a folder. A split may be absent, but not in part.
std::vector<SplitFile> list_shards(std::span<const FileStatus> entries, ScopedSession& session);

/// Gives the files that such folders list their row counts and, `with_types`, their types. Each has its record.
void describe(std::span<FoundFile> files, bool with_types, ScopedSession& session);

}  // namespace headrace::tfds
