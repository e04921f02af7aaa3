#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "headrace/column/schema.h"

namespace headrace {

/// The columns of some files that all have the same ones.
struct FileColumns {
  /// The first of those files.
  std::string path;
  /// The stored columns, and then the partition columns.
  Schema schema;
};

struct MatchedColumns {
  /// The columns that all files agree on, in the first file's order and with its metadata.
  Schema schema;
  /// For each FileColumns, where it has each of those.
  std::vector<std::vector<uint32_t>> places;
  /// The wanted ones among them.
  std::vector<size_t> selection;
};

/// Matches columns by name. It is an error if a wanted one, by default any, is missing somewhere or has two types.
MatchedColumns match_columns(std::span<const FileColumns> files, const std::optional<std::vector<std::string>>& wanted);

/// Equal for schemas whose fields have the same names, types and order.
uint64_t hash_fields(std::span<const Field> fields, uint64_t seed = 0);

}  // namespace headrace
