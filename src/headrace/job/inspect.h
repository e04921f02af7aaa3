#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <vector>

#include "headrace/dataset/dataset.h"
#include "headrace/job/unit_runner.h"

namespace headrace {

/// A summary of some sizes. All zero if there are none.
struct Spread {
  int64_t count = 0;
  int64_t total = 0;
  int64_t smallest = 0;
  int64_t largest = 0;

  void add(int64_t size);
};

/// How a dataset's files were written.
struct DatasetLayout {
  /// Such as "parquet" or "arrow stream".
  std::set<std::string> formats;
  std::set<std::string> block_nouns;
  std::set<std::string> writers;
  Spread file_bytes;
  /// Of the files that are counted.
  int64_t rows = 0;
  int64_t uncounted_files = 0;
  /// These two leave out files of records that have no index.
  Spread block_rows;
  /// Of the dataset's columns, uncompressed. A file's bytes are shared out among its blocks by their rows.
  Spread block_bytes;
  /// In the order of the schema.
  std::vector<ColumnStorage> columns;
};

/// Reads only metadata, of whole files even if the dataset is a slice of them. Progress is in files.
DatasetLayout inspect(const Dataset& dataset, const Progress& progress = {});

}  // namespace headrace
