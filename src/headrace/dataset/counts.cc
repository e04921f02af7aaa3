// Counts a dataset's files of records, and hands the result to other processes.
#include <algorithm>

#include "headrace/dataset/catalog.h"
#include "headrace/dataset/index.h"
#include "headrace/dataset/records/counting.h"
#include "headrace/dataset/records/restart_points.h"

namespace headrace {
namespace {

bool has_records(const CatalogFile& file) { return file.format->records() != nullptr; }

ShardRecord record_of(const Catalog& catalog, const CatalogFile& file) {
  return {catalog.column_maps[file.column_map].kind, file.rows, file.fingerprint, file.notes};
}

}  // namespace

bool Dataset::has_blocks() const {
  const auto lacks_blocks = [](const CatalogFile& file) {
    return has_records(file) && (file.notes.empty() || RestartPoints::peek(file.notes).is_compressed);
  };
  return skip_bad() == 0 && std::ranges::none_of(catalog_->files, lacks_blocks);
}

Dataset Dataset::counted(const Poll& poll) const {
  if (std::ranges::none_of(catalog_->files,
                           [](const CatalogFile& file) { return has_records(file) && file.notes.empty(); })) {
    return *this;
  }
  std::vector<FoundFile> files;
  for (const CatalogFile& file : catalog_->files)
    files.push_back({.status = file.status, .record = record_of(*catalog_, file)});
  ScopedSession session(storage(), IoMode::Auto, cache());
  count_records(files, catalog_->options.format_options, session, poll, /*bytes_read=*/nullptr);
  std::vector<ShardRecord> records;
  records.reserve(files.size());
  for (FoundFile& file : files) records.push_back(std::move(file.record));
  return with_catalog(with_records(*catalog_, std::move(records)));
}

std::string Dataset::counts() const {
  Index index;
  for (const CatalogFile& file : catalog_->files) {
    if (has_records(file) && !file.notes.empty()) {
      index.entries.push_back({file.status.path, file.status.size, record_of(*catalog_, file)});
    }
  }
  return index.encode();
}

Dataset Dataset::with_counts(Bytes counts) const {
  const Index index = Index::decode(counts, Recogniser(catalog_->formats));
  if (index.entries.empty()) return *this;
  auto entry = index.entries.begin();
  std::vector<ShardRecord> records;
  for (const CatalogFile& file : catalog_->files) {
    ShardRecord& record = records.emplace_back(record_of(*catalog_, file));
    if (entry == index.entries.end() || entry->path != file.status.path) continue;
    // A manifest may have given the file a format of its own.
    if (record.kind->format->manifest() == nullptr) record.kind = entry->record.kind;
    record.rows = entry->record.rows;
    record.notes = entry->record.notes;
    ++entry;
  }
  return with_catalog(with_records(*catalog_, std::move(records)));
}

}  // namespace headrace
