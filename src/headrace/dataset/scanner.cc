#include "headrace/dataset/scanner.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "headrace/dataset/block_scanner.h"
#include "headrace/dataset/catalog.h"
#include "headrace/dataset/file_names.h"
#include "headrace/dataset/records/line_span.h"
#include "headrace/dataset/records/record_scanner.h"
#include "headrace/dataset/records/run_reader.h"
#include "headrace/dataset/scoped_session.h"

namespace headrace {
namespace {

// Counts the lines that start in a portion's worth of bytes, taken from all over the file.
double sample_lines_per_byte(const std::shared_ptr<const RecordFile>& file) {
  constexpr int64_t kSpots = 16;
  const int64_t step = ceil_div(file->bytes()->size(), kSpots);
  std::vector<std::pair<ByteRange, LineSpan>> spots;
  for (int64_t offset = 0; offset < file->bytes()->size(); offset += step) {
    const ByteRange range{offset, std::min({kPortionBytes / kSpots, step, file->bytes()->size() - offset})};
    spots.emplace_back(range, LineSpan(file, range, kNeverAgain));
  }
  int64_t lines = 0;
  int64_t bytes = 0;
  for (const auto& [range, span] : spots) {
    lines += std::ssize(span.read(range).records);
    bytes += range.size;
  }
  return static_cast<double>(lines) / static_cast<double>(bytes);
}

double sample_rows_per_byte(const CatalogFile& entry, ScopedSession& session) {
  if (entry.status.size == 0) return 0;
  const auto file =
      std::make_shared<const RecordFile>(entry.status.path, entry.format, session.open(entry.status), session.pool());
  if (file->can_be_split()) return sample_lines_per_byte(file);
  RunReader reader(*file, {});
  const std::optional<RecordRun> run = reader.next();
  if (!run || run->records.empty()) return 0;
  const auto decompressed = static_cast<double>(run->offset + run->bytes.size());
  return static_cast<double>(reader.records()) / decompressed * reader.compression_ratio();
}

int64_t sample_rows(const Dataset& dataset, bool uses_counts) {
  /// Files of one format that are all compressed, or all plain. The largest stands for them.
  struct Group {
    const CatalogFile* largest = nullptr;
    int64_t bytes = 0;
  };
  std::map<std::pair<std::string_view, bool>, Group> groups;
  double rows = 0;
  for (const CatalogFile& file : dataset.catalog()->files) {
    if (file.rows != kUncounted && (uses_counts || file.format->records() == nullptr)) {
      rows += static_cast<double>(file.rows);
      continue;
    }
    Group& group = groups[{file.format->name(), is_named_compressed(file.status.path)}];
    if (group.largest == nullptr || file.status.size > group.largest->status.size) group.largest = &file;
    group.bytes += file.status.size;
  }
  ScopedSession session(dataset.storage(), IoMode::Pread, dataset.cache());
  for (const auto& entry : groups) {
    const Group& group = entry.second;
    rows += static_cast<double>(group.bytes) *
            at_place([&] { return sample_rows_per_byte(*group.largest, session); }, group.largest->status.path);
  }
  return std::llround(rows);
}

}  // namespace

bool seems_compressed(const Dataset& dataset, size_t file) {
  return is_named_compressed(dataset.file(file).path) || dataset.catalog()->hides_compression;
}

void check_stretch(const Dataset& dataset, Stretch stretch) {
  if (stretch.file >= dataset.count_files() || stretch.begin < 0 || stretch.begin > stretch.end ||
      stretch.end > Stretch::kWhole) {
    fail(ErrorKind::Usage, "the stretch does not lie within a file of the dataset");
  }
}

std::unique_ptr<Scanner> scan(const Dataset& dataset, Stretch stretch, const ScanOptions& options, ReadSession& session,
                              BufferPool& pool) {
  check_stretch(dataset, stretch);
  const auto start = dataset.format(stretch.file).records() != nullptr ? scan_records : scan_blocks;
  return start(dataset, stretch, options, session, pool);
}

bool can_be_split(const Dataset& dataset, size_t file) {
  const CatalogFile& entry = dataset.catalog()->files[file];
  const RecordFormat* records = entry.format->records();
  const bool can_find_rows = dataset.extent_of(file).rows == entry.rows || !entry.notes.empty();
  return records == nullptr || (records->has_lines() && !seems_compressed(dataset, file) && can_find_rows);
}

std::vector<ScanExtent> scan_extents(const Dataset& dataset) {
  const Catalog& catalog = *dataset.catalog();
  std::vector<ScanExtent> extents;
  for (size_t index = 0; index < catalog.files.size(); ++index) {
    const CatalogFile& file = catalog.files[index];
    const RecordFormat* records = file.format->records();
    const int64_t rows = dataset.extent_of(index).rows;
    const bool is_whole = rows == file.rows;
    // A file of records that turns out to have none stays, so that counting changes nothing.
    const bool is_empty = records != nullptr && is_whole && dataset.is_whole() ? file.status.size == 0 : rows == 0;
    if (is_empty) continue;
    const int64_t bytes =
        is_whole ? file.status.size : static_cast<int64_t>(__int128_t{file.status.size} * rows / file.rows);
    extents.push_back({index, std::max<int64_t>(bytes, 1), can_be_split(dataset, index)});
  }
  return extents;
}

int64_t estimate_rows(const Dataset& dataset) {
  return dataset.is_counted() ? dataset.rows() : sample_rows(dataset, /*uses_counts=*/true);
}

int64_t nominal_rows(const Dataset& dataset) {
  return dataset.is_whole() ? sample_rows(dataset, /*uses_counts=*/false) : dataset.rows();
}

}  // namespace headrace
