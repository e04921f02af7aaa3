#include "headrace/dataset/dataset.h"

#include <algorithm>
#include <numeric>

#include "headrace/base/error.h"
#include "headrace/base/hash.h"
#include "headrace/dataset/catalog.h"
#include "headrace/dataset/column_names.h"

namespace headrace {

Dataset Dataset::open(const std::vector<std::string>& sources, const OpenOptions& options,
                      std::shared_ptr<const Storage> storage, Formats formats, const Poll& poll) {
  Dataset dataset;
  dataset.catalog_ =
      std::make_shared<const Catalog>(read_catalog(sources, options, std::move(storage), std::move(formats), poll));
  dataset.rows_ = dataset.catalog_->rows;
  return dataset.with_columns(dataset.catalog_->selection);
}

int64_t Dataset::rows() const { return rows_; }
bool Dataset::has_blocks() const { return true; }
int64_t Dataset::skip_bad() const { return 0; }

std::vector<ShardExtent> Dataset::shards() const {
  std::vector<ShardExtent> shards;
  for (size_t index = 0; index < count_files(); ++index) {
    const CatalogFile& file = catalog_->files[index];
    const int64_t start = std::max(first_row_, file.first_row);
    const int64_t stop = std::min(first_row_ + rows_, file.first_row + file.rows);
    if (start < stop) shards.push_back({.file = index, .first_row = start - file.first_row, .rows = stop - start});
  }
  return shards;
}

const Storage& Dataset::storage() const { return *catalog_->storage; }

bool Dataset::is_remote() const {
  return std::ranges::any_of(catalog_->files,
                             [&](const CatalogFile& file) { return storage().is_remote(file.status); });
}

size_t Dataset::count_files() const { return catalog_->files.size(); }
const FileStatus& Dataset::file(size_t index) const { return catalog_->files[index].status; }
const Format& Dataset::format(size_t file) const { return *catalog_->files[file].format; }
int64_t Dataset::rows_of(size_t file) const { return catalog_->files[file].rows; }

std::vector<std::string> Dataset::delegated_columns() const {
  std::vector<std::string> names;
  for (const size_t column : columns_) {
    if (catalog_->is_delegated[column]) names.push_back(catalog_->schema.fields[column].name);
  }
  return names;
}

uint64_t Dataset::fingerprint() const { return hash_combine(hash_combine(catalog_->fingerprint, first_row_), rows_); }

Dataset Dataset::select(const std::vector<std::string>& columns) const {
  std::vector<size_t> chosen = at_place([&] { return find_columns(schema_->fields, columns); }, file(0).path);
  for (size_t& column : chosen) column = columns_[column];
  return with_columns(std::move(chosen));
}

Dataset Dataset::with_all_columns() const {
  std::vector<size_t> all(catalog_->schema.fields.size());
  std::iota(all.begin(), all.end(), 0);
  return with_columns(std::move(all));
}

Dataset Dataset::slice(int64_t start, int64_t stop) const {
  if (start < 0 || start > stop || stop > rows_) {
    fail(ErrorKind::Usage, "the slice from ", start, " to ", stop, " does not lie within ", rows_, " rows");
  }
  Dataset view = *this;
  view.first_row_ += start;
  view.rows_ = stop - start;
  return view;
}

Dataset Dataset::with_columns(std::vector<size_t> columns) const {
  Schema schema{.metadata = catalog_->schema.metadata};
  schema.fields.reserve(columns.size());
  for (const size_t column : columns) schema.fields.push_back(catalog_->schema.fields[column]);
  Dataset view = *this;
  view.columns_ = std::move(columns);
  view.schema_ = std::make_shared<const Schema>(std::move(schema));
  return view;
}

}  // namespace headrace
