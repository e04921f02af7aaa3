#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "headrace/column/batch.h"
#include "headrace/exec/parallel.h"
#include "headrace/format/format.h"
#include "headrace/io/storage.h"

namespace headrace {

/// Which of our own indexes to use. A format's manifest is always used.
struct IndexChoice {
  bool is_enabled = false;
  /// An index file, to use in place of any other.
  std::optional<std::string> file;
  /// A folder for the indexes of data that cannot be written beside.
  std::optional<std::string> own_folder;
};

struct OpenOptions {
  std::optional<std::string> split;
  std::optional<std::string> format;
  /// Only these need to be in every file, with types that agree.
  std::optional<std::vector<std::string>> columns;
  /// For what is downloaded other than by a loader.
  std::optional<CacheSettings> cache;
  IndexChoice index;
  FormatOptions format_options;
  /// How many bad rows a scan may pass over.
  int64_t skip_bad = 0;
};

/// The part of one file that a dataset covers.
struct ShardExtent {
  /// Which of the catalog's files.
  size_t file = 0;
  int64_t first_row = 0;
  int64_t rows = 0;
};

struct Catalog;

/// Some columns of a run of rows of some files. It holds no open file, never changes, and is cheap to copy.
class Dataset {
 public:
  /// Finds the files, and reads the row count and schema of each. Files of records are only sampled.
  static Dataset open(const std::vector<std::string>& sources, const OpenOptions& options,
                      std::shared_ptr<const Storage> storage, Formats formats, const Poll& poll = {});
  /// What `open` gave, or `counted` after it, without a look at any file. The options are the same as they were.
  static Dataset restore(Bytes snapshot, const OpenOptions& options, std::shared_ptr<const Storage> storage,
                         Formats formats);
  /// For `restore`, of the whole dataset that this is a view of. Empty for files with a manifest, or in a repository.
  std::string snapshot() const;

  /// Whether its rows are known. If not, whatever needs them is an error.
  bool is_counted() const { return rows_ >= 0; }
  /// Whether it is counted, no row is skipped, and each block of each file can be read without the others.
  bool has_blocks() const;
  /// Whether no slice leaves a row out.
  bool is_whole() const;
  /// Whether its schema comes from a sample, so that a later row may not fit it.
  bool has_sampled_schema() const;
  int64_t skip_bad() const;
  /// Reads each file of records whose blocks are not known, to find them and to learn the schema from every row.
  /// Bad records count as rows.
  Dataset counted(const Poll& poll = {}) const;
  /// What `counted` found, for `with_counts` of the same files in another process.
  std::string counts() const;
  Dataset with_counts(Bytes counts) const;

  int64_t rows() const;
  const std::shared_ptr<const Schema>& schema() const { return schema_; }
  /// In order. Files that give it no row are left out.
  std::vector<ShardExtent> shards() const;

  const Storage& storage() const;
  /// The cache that it was opened with.
  const std::optional<CacheSettings>& cache() const;
  /// Whether any of its files is.
  bool is_remote() const;
  /// Every file that was found, whether or not it gives a row.
  size_t count_files() const;
  const FileStatus& file(size_t index) const;
  const Format& format(size_t file) const;
  /// All of a file's rows, whatever the slice. -1 if they are not counted.
  int64_t rows_of(size_t file) const;
  /// The columns that another library decodes in some file.
  std::vector<std::string> delegated_columns() const;
  /// Tells these rows from others, wherever the files lie, whichever columns are selected, and counted or not.
  uint64_t fingerprint() const;
  /// Whether its columns were chosen or stated. If not, a value that they would not hold is an error.
  bool has_chosen_columns() const { return has_chosen_columns_; }

  /// For the dataset layer: what all views share, and which of its columns and rows this one has.
  const std::shared_ptr<const Catalog>& catalog() const { return catalog_; }
  const std::vector<size_t>& catalog_columns() const { return columns_; }
  /// Of a file whose rows are not counted: all of them, as -1.
  ShardExtent extent_of(size_t file) const;
  /// The number among all the files' rows of one of its own.
  int64_t stored_row(int64_t row) const;

  Dataset select(const std::vector<std::string>& columns) const;
  /// With every column that was there before any `select`, or any `columns` option, and that all files agree on.
  /// Orders are sized by these, so that choosing columns never changes the order of rows.
  Dataset with_all_columns() const;
  /// 0 <= start <= stop <= rows().
  Dataset slice(int64_t start, int64_t stop) const;

 private:
  static Dataset of_catalog(Catalog catalog);
  Dataset with_columns(std::vector<size_t> columns) const;
  /// Of the same files.
  Dataset with_catalog(Catalog catalog) const;

  std::shared_ptr<const Catalog> catalog_;
  /// Which of the catalog's columns.
  std::vector<size_t> columns_;
  std::shared_ptr<const Schema> schema_;
  int64_t first_row_ = 0;
  int64_t rows_ = 0;
  bool has_chosen_columns_ = false;
};

}  // namespace headrace
