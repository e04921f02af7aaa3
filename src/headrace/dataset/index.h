#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "headrace/dataset/recognition.h"
#include "headrace/format/manifest.h"

namespace headrace {

struct IndexEntry {
  /// From the index's root folder.
  std::string path;
  int64_t size = 0;
  ShardRecord record;
};

/// What a survey found in one folder. It holds no time and no place, so it stays true of a copy.
struct Index {
  /// The glob below the folder that chose the files. Empty for all of them.
  std::string pattern;
  std::vector<IndexEntry> entries;

  std::string encode() const;
  static Index decode(Bytes bytes, const Recogniser& recogniser);
};

struct FoundIndex {
  FileStatus status;
  Index index;
};

}  // namespace headrace
