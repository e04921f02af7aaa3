#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "headrace/dataset/dataset.h"
#include "headrace/dataset/partitions.h"
#include "headrace/format/manifest.h"

namespace headrace {

/// Where some files have the catalog's columns. Files with the same columns share one.
struct ColumnMap {
  std::shared_ptr<const ShardKind> kind;
  /// hash_fields of the stored columns.
  uint64_t stored_hash = 0;
  /// For each of the catalog's columns: one of the stored columns or, counting on, one of the file's partitions.
  std::vector<uint32_t> places;
};

struct CatalogFile {
  FileStatus status;
  std::shared_ptr<const Format> format;
  /// The rows of the files before it, if all are counted.
  int64_t first_row = 0;
  /// Perhaps kUncounted.
  int64_t rows = 0;
  uint64_t fingerprint = 0;
  /// See ShardRecord.
  std::string notes;
  /// The path of the index that it was counted by. Such a file is checked when it is first read.
  std::shared_ptr<const std::string> index;
  /// Which of the catalog's maps.
  size_t column_map = 0;
  /// Only those whose keys are not stored columns.
  std::vector<Partition> partitions;
};

/// What opening found out, which all views of a dataset share.
struct Catalog {
  std::shared_ptr<const Storage> storage;
  OpenOptions options;
  /// With the options applied.
  Formats formats;
  /// At least one.
  std::vector<CatalogFile> files;
  /// For each file, whether it has been checked against its index.
  mutable std::vector<std::atomic<bool>> is_checked;
  /// The columns that all files agree on.
  Schema schema;
  std::vector<ColumnMap> column_maps;
  /// For each column, whether another library decodes it in some file.
  std::vector<bool> is_delegated;
  /// The columns that the options ask for.
  std::vector<size_t> selection;
  /// kUncounted if any file's are.
  int64_t rows = 0;
  uint64_t fingerprint = 0;
  /// Whether any file has a record format.
  bool has_records = false;
  /// Whether the first such file is compressed, though its name does not say so.
  bool hides_compression = false;
};

Catalog read_catalog(const std::vector<std::string>& sources, const OpenOptions& options,
                     std::shared_ptr<const Storage> storage, Formats formats, const Poll& poll);

/// The same files, with a new record for each.
Catalog with_records(const Catalog& catalog, std::vector<ShardRecord> records);

}  // namespace headrace
