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
  return of_catalog(read_catalog(sources, options, std::move(storage), std::move(formats), poll));
}

Dataset Dataset::of_catalog(Catalog catalog) {
  Dataset dataset;
  dataset.catalog_ = std::make_shared<const Catalog>(std::move(catalog));
  const OpenOptions& options = dataset.catalog_->options;
  dataset.rows_ = dataset.catalog_->rows;
  dataset = dataset.with_columns(dataset.catalog_->selection);
  dataset.has_chosen_columns_ = options.columns || options.format_options.schema;
  return dataset;
}

bool Dataset::is_whole() const { return rows_ == catalog_->rows; }
int64_t Dataset::skip_bad() const { return catalog_->options.skip_bad; }

bool Dataset::has_sampled_schema() const {
  return std::ranges::any_of(catalog_->column_maps, [](const ColumnMap& map) { return map.kind->needs_learning; });
}

int64_t Dataset::rows() const {
  if (!is_counted()) {
    throw Error(ErrorKind::Usage, concat(file(0).path, ": the rows have not been counted"),
                "run `headrace index` on it");
  }
  return rows_;
}

ShardExtent Dataset::extent_of(size_t file) const {
  const CatalogFile& entry = catalog_->files[file];
  if (is_whole()) return {.file = file, .first_row = 0, .rows = entry.rows};
  const int64_t start = std::clamp<int64_t>(first_row_ - entry.first_row, 0, entry.rows);
  const int64_t stop = std::clamp<int64_t>(first_row_ + rows_ - entry.first_row, 0, entry.rows);
  return {.file = file, .first_row = start, .rows = stop - start};
}

int64_t Dataset::stored_row(int64_t row) const {
  if (row < 0 || row >= rows()) fail(ErrorKind::Usage, "row ", row, " does not lie within ", rows_, " rows");
  return first_row_ + row;
}

std::vector<ShardExtent> Dataset::shards() const {
  std::vector<ShardExtent> shards;
  if (rows() == 0) return shards;
  for (size_t file = 0; file < count_files(); ++file) {
    if (const ShardExtent extent = extent_of(file); extent.rows > 0) shards.push_back(extent);
  }
  return shards;
}

const Storage& Dataset::storage() const { return *catalog_->storage; }

const std::optional<CacheSettings>& Dataset::cache() const { return catalog_->options.cache; }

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

uint64_t Dataset::fingerprint() const {
  const int64_t rows = catalog_->has_records && is_whole() ? kUncounted : rows_;
  return hash_combine(hash_combine(catalog_->fingerprint, first_row_), rows);
}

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
  if (start < 0 || start > stop || stop > rows()) {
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
  view.has_chosen_columns_ = true;
  view.schema_ = std::make_shared<const Schema>(std::move(schema));
  return view;
}

Dataset Dataset::with_catalog(Catalog catalog) const {
  std::vector<std::string> names;
  for (const Field& field : schema_->fields) names.push_back(field.name);
  Dataset view = *this;
  view.catalog_ = std::make_shared<const Catalog>(std::move(catalog));
  if (!is_counted()) view.rows_ = view.catalog_->rows;
  view = has_chosen_columns_ ? view.with_all_columns().select(names) : view.with_all_columns();
  view.has_chosen_columns_ = has_chosen_columns_;
  return view;
}

}  // namespace headrace
