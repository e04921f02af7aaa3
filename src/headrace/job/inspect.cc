#include "headrace/job/inspect.h"

#include <algorithm>
#include <mutex>
#include <numeric>

#include "headrace/base/error.h"
#include "headrace/dataset/catalog.h"
#include "headrace/dataset/file_names.h"
#include "headrace/dataset/reading_threads.h"
#include "headrace/dataset/records/restart_points.h"
#include "headrace/dataset/scoped_session.h"
#include "headrace/dataset/shard_reader.h"

namespace headrace {
namespace {

struct FileLayout {
  std::vector<int64_t> block_rows;
  ShardDescription description;
};

FileLayout read_layout(ShardReader& reader) {
  FileLayout layout{.block_rows = {}, .description = reader.describe()};
  while (const auto block = reader.block(layout.block_rows.size())) layout.block_rows.push_back(block->rows);
  return layout;
}

/// Without opening the file.
void add_records(const CatalogFile& file, DatasetLayout& total) {
  total.formats.insert(concat(file.format->name(), is_named_compressed(file.status.path) ? " (compressed)" : ""));
  total.block_nouns.emplace(file.format->block_noun());
  total.file_bytes.add(file.status.size);
  if (file.notes.empty()) return;
  const std::vector<RestartPoint> points = RestartPoints::from_notes(file.notes).points;
  for (const RestartPoint& point : points) {
    total.block_rows.add(point.rows);
    total.block_bytes.add(points.size() > 1 ? kPortionBytes : std::min(file.status.size, kPortionBytes));
  }
}

void add_file(const FileStatus& status, const Format& format, FileLayout file, DatasetLayout& total) {
  ShardDescription& description = file.description;
  total.formats.insert(concat(format.name(), description.variant.empty() ? "" : " ", description.variant));
  total.block_nouns.emplace(format.block_noun());
  if (!description.writer.empty()) total.writers.insert(description.writer);
  total.file_bytes.add(status.size);

  int64_t uncompressed_bytes = 0;
  for (size_t index = 0; index < total.columns.size(); ++index) {
    ColumnStorage& column = description.columns[index];
    total.columns[index].stored_bytes += column.stored_bytes;
    total.columns[index].uncompressed_bytes += column.uncompressed_bytes;
    total.columns[index].codecs.merge(column.codecs);
    total.columns[index].encodings.merge(column.encodings);
    uncompressed_bytes += column.uncompressed_bytes;
  }

  const int64_t file_rows = std::reduce(file.block_rows.begin(), file.block_rows.end());
  const double row_bytes =
      static_cast<double>(uncompressed_bytes) / static_cast<double>(std::max<int64_t>(file_rows, 1));
  for (const int64_t rows : file.block_rows) {
    total.block_rows.add(rows);
    total.block_bytes.add(static_cast<int64_t>(row_bytes * static_cast<double>(rows)));
  }
}

}  // namespace

void Spread::add(int64_t size) {
  smallest = count == 0 ? size : std::min(smallest, size);
  largest = std::max(largest, size);
  total += size;
  ++count;
}

DatasetLayout inspect(const Dataset& dataset, const Progress& progress) {
  ScopedSession session(dataset.storage());
  DatasetLayout total;
  total.columns.resize(dataset.schema()->fields.size());
  std::mutex mutex;
  UnitRunner runner(static_cast<int64_t>(dataset.count_files()), progress);
  for (const CatalogFile& file : dataset.catalog()->files) {
    if (file.rows == kUncounted) {
      ++total.uncounted_files;
    } else {
      total.rows += file.rows;
    }
    if (file.format->records() != nullptr) add_records(file, total);
  }
  const auto inspect_file = [&](size_t file) {
    if (dataset.format(file).records() != nullptr) {
      runner.advance(1);
      return;
    }
    ShardReader reader(dataset, file, session.session(), session.pool());
    FileLayout layout = read_layout(reader);
    runner.advance(1);
    const std::scoped_lock lock(mutex);
    add_file(dataset.file(file), dataset.format(file), std::move(layout), total);
  };
  runner.run(dataset.count_files(), inspect_file, threads_to_open(dataset.is_remote()));
  return total;
}

}  // namespace headrace
