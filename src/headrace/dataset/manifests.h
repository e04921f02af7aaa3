#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "headrace/dataset/recognition.h"

namespace headrace {

/// Finds shards through their format's manifest, which gives each a record. The arguments outlive it.
class Manifests {
 public:
  Manifests(const Storage& storage, ScopedSession& session, const Recogniser& recogniser, const Poll& poll)
      : storage_(storage), session_(session), recogniser_(recogniser), poll_(poll) {}

  /// Appends the shards, if there is a manifest among the folder's entries. Each must be there, and of its size.
  bool add_shards(const FoundFile& folder, std::span<const FileStatus> entries, std::vector<FoundFile>& files) const;

  /// For files that were named or matched one by one. A manifest gives way to its shards, and a shard gets its record
  /// from the manifest beside it. Two copies of a shard become the same one.
  void resolve(std::vector<FoundFile>& files);

 private:
  /// By the name of each copy.
  using ShardsByName = std::map<std::string, FoundFile>;

  FoundFile resolve_shard(const FoundFile& file, const Manifest& manifest);

  const Storage& storage_;
  ScopedSession& session_;
  const Recogniser& recogniser_;
  const Poll& poll_;
  std::map<std::string, ShardsByName> by_folder_;
};

}  // namespace headrace
