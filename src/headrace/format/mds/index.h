#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>

#include "headrace/format/mds/shard.h"

namespace headrace::mds {

struct IndexedFile {
  std::string basename;
  int64_t size = 0;
  ShardFacts facts;
};

struct IndexedShard {
  /// Shards with the same columns share these.
  std::shared_ptr<const Columns> columns;
  /// From the index alone, so it is the same for each file.
  uint64_t fingerprint = 0;
  /// The raw file, and then the compressed one if there is one.
  std::span<IndexedFile> files;
};

/// Reads index.json piece by piece. False if it is some other program's.
bool read_index(ByteSource& file, const HashLibrary& hashes, const std::function<void(const IndexedShard&)>& visit);

}  // namespace headrace::mds
