#include "headrace/dataset/records/record_scanner.h"

#include <algorithm>
#include <deque>
#include <functional>
#include <numeric>

#include "headrace/base/random.h"
#include "headrace/dataset/catalog.h"
#include "headrace/dataset/records/line_span.h"
#include "headrace/dataset/records/record_columns.h"
#include "headrace/dataset/records/restart_points.h"
#include "headrace/dataset/records/run_reader.h"
#include "headrace/dataset/records/shared_runs.h"
#include "headrace/io/mapped_file.h"

namespace headrace {
namespace {

using Columns = std::shared_ptr<const RecordColumns>;

/// The file, if any of it has been mapped.
io::MappedFile* mapped_file_of(const RecordFile& file) {
  auto* mappable = dynamic_cast<io::MappableFile*>(file.bytes().get());
  return mappable != nullptr && mappable->mapped().was_mapped() ? &mappable->mapped() : nullptr;
}

void read_where_mapped(const RecordFile& file, const std::function<void()>& action) {
  io::MappedFiles files;
  if (io::MappedFile* mapped = mapped_file_of(file)) files.add(*mapped);
  io::read_in_place(action, std::move(files));
}

bool is_read_in_place(const RecordFile& file, const ScanOptions& options) {
  if (file.format().has_blobs()) return options.leaves_blobs && file.wrapping() == Wrapping::None;
  return !options.needs_records && file.is_mappable_text();
}

class RecordPortion final : public Portion {
 public:
  /// With `is_in_place`, `read` may give mapped bytes, and is left to `decode`.
  RecordPortion(Columns columns, std::function<RecordRun()> read, bool is_in_place)
      : columns_(std::move(columns)), read_(std::move(read)), is_in_place_(is_in_place) {}

  void read() override {
    if (read_) run_ = at_place(std::exchange(read_, {}), columns_->file()->path());
  }

  Batch decode(SkippedRows& skipped) override {
    std::vector<BadRecord> bad;
    const auto arrays = std::make_shared<std::vector<Array>>();
    const RecordPlaces* places = nullptr;
    const auto decode_run = [&] {
      read();
      places = &places_.emplace(*columns_->file(), run_);
      *arrays = columns_->decode(run_.records, bad, run_.is_mapped ? run_.bytes : Buffer());
    };
    is_in_place_ ? read_where_mapped(*columns_->file(), decode_run) : decode_run();
    has_views_ =
        run_.is_mapped && std::ranges::any_of(*arrays, [](const Array& array) { return !array.view_data.empty(); });
    for (BadRecord& record : bad) {
      skipped_records_.push_back(record.index);
      skipped.take(places->locate(std::move(record)));
    }
    drop_skipped_records();
    const int64_t rows = std::ssize(run_.records);
    return {.schema = columns_->schema(), .arrays = arrays, .rows = rows, .real_rows = rows};
  }

  std::span<const Bytes> records() const override { return run_.records; }
  io::MappedFile* viewed_file() const override { return has_views_ ? mapped_file_of(*columns_->file()) : nullptr; }
  void release() override { run_ = {}; }

  std::string place_of(int64_t row) const override {
    auto record = static_cast<size_t>(row);
    for (const size_t skipped : skipped_records_) record += static_cast<size_t>(skipped <= record);
    return places_ ? concat(columns_->file()->path(), ": ", places_->of(record)) : columns_->file()->path();
  }

 private:
  void drop_skipped_records() {
    if (skipped_records_.empty()) return;
    size_t kept = 0;
    for (size_t record = 0; record < run_.records.size(); ++record) {
      if (!std::ranges::binary_search(skipped_records_, record)) run_.records[kept++] = run_.records[record];
    }
    run_.records.resize(kept);
  }

  Columns columns_;
  std::function<RecordRun()> read_;
  bool is_in_place_;
  RecordRun run_;
  bool has_views_ = false;
  std::optional<RecordPlaces> places_;
  std::vector<size_t> skipped_records_;
};

/// The next run of a file that is read from its start. An error names the file.
auto next_run(auto& reader, const Dataset& dataset, size_t file) {
  try {
    auto run = reader.next();
    if (!run) check_record_count(reader.records(), dataset.rows_of(file));
    return run;
  } catch (const Error& error) {
    const bool is_explained = dataset.skip_bad() > 0 && error.kind() == ErrorKind::Corrupt;
    throw Error(error.kind(), concat(dataset.file(file).path, ": ", error.message()),
                is_explained ? "skip_bad cannot pass over this, since the rows that are lost cannot be counted: "
                               "repair the file, or leave it out"
                             : error.hint());
  }
}

/// The stretch's first record and its end, among those of the last of `portions`.
/// Row j of n lies at (j + u) / n. With one u for all portions, a portion of one row would always go to one stretch.
std::pair<int64_t, int64_t> records_in(Stretch stretch, int64_t portions, int64_t records) {
  constexpr uint32_t kGoldenRatio = 0x9e3779b9;
  const int64_t dither = static_cast<uint32_t>(portions * kGoldenRatio);
  const auto first_at = [&](int64_t place) {
    return ceil_div(std::max<int64_t>(place * records - dither, 0), Stretch::kWhole);
  };
  return {first_at(stretch.begin), first_at(stretch.end)};
}

/// Reads the whole file, and takes the stretch's part of every portion.
class StreamScanner final : public Scanner {
 public:
  StreamScanner(Columns columns, const Dataset& dataset, Stretch stretch, const ScanOptions& options)
      : columns_(std::move(columns)),
        dataset_(dataset),
        is_in_place_(is_read_in_place(*columns_->file(), options)),
        reader_(*columns_->file(), {options.next_use, options.ahead_bytes, is_in_place_}),
        stretch_(stretch),
        first_portion_(options.first_portion) {
    const ShardExtent extent = dataset.extent_of(stretch.file);
    first_row_ = extent.first_row;
    if (first_row_ + extent.rows < dataset.rows_of(stretch.file)) end_row_ = first_row_ + extent.rows;
  }

  std::unique_ptr<Portion> next() override {
    while (reader_.records() < end_row_) {
      const int64_t rows_before = reader_.records();
      std::optional<RecordRun> run;
      const auto read = [&] { run = next_run(reader_, dataset_, stretch_.file); };
      is_in_place_ ? read_where_mapped(*columns_->file(), read) : read();
      if (!run) break;
      const bool precedes_slice = first_row_ > 0 && reader_.records() <= first_row_;
      if (precedes_slice || portions_++ < first_portion_) continue;
      run->keep(first_row_ - rows_before, end_row_ - rows_before);
      const auto [first, end] = records_in(stretch_, reader_.portions(), std::ssize(run->records));
      run->keep(first, end);
      const bool is_mapped = run->is_mapped;
      return std::make_unique<RecordPortion>(
          columns_, [run = *std::move(run)]() mutable { return std::move(run); }, is_mapped);
    }
    return nullptr;
  }

 private:
  Columns columns_;
  Dataset dataset_;
  bool is_in_place_;
  RunReader reader_;
  Stretch stretch_;
  int64_t first_portion_;
  int64_t first_row_ = 0;
  int64_t end_row_ = INT64_MAX;
  int64_t portions_ = 0;
};

/// The same portions, of a file that is read once for several stretches.
class SharingScanner final : public Scanner {
 public:
  SharingScanner(Columns columns, Dataset dataset, Stretch stretch, const ScanOptions& options)
      : columns_(std::move(columns)),
        dataset_(std::move(dataset)),
        reader_(
            *options.shared_runs,
            {stretch.file, options.first_portion, options.shared_portions, {options.next_use, options.ahead_bytes}}),
        stretch_(stretch) {}

  std::unique_ptr<Portion> next() override {
    std::shared_ptr<const SharedRun> run = next_run(reader_, dataset_, stretch_.file);
    if (!run) return nullptr;
    const auto own = records_in(stretch_, reader_.portions(), run->records());
    return std::make_unique<RecordPortion>(
        columns_, [run = std::move(run), own] { return run->part(own.first, own.second); }, /*is_in_place=*/false);
  }

 private:
  Columns columns_;
  Dataset dataset_;
  SharedRuns::Reader reader_;
  Stretch stretch_;
};

/// Where a slice starts or ends within a file: before this record of this portion.
struct Cut {
  int64_t portion = 0;
  int64_t record = 0;
};

Cut cut_before(const RestartPoints& restarts, int64_t row) {
  for (const RestartPoint& point : restarts.points) {
    if (row < point.rows) return {point.portion(), row};
    row -= point.rows;
  }
  corrupt("its index is damaged");
}

/// Reads only the stretch's bytes, and leaves all the work to the portions.
class LineScanner final : public Scanner {
 public:
  LineScanner(Columns columns, const Dataset& dataset, Stretch stretch, const ScanOptions& options)
      : columns_(std::move(columns)), options_(options) {
    const ByteRange whole = find_slice(dataset, stretch.file);
    const int64_t start = whole.offset + share_of(whole.size, stretch.begin);
    range_ = {start, whole.offset + share_of(whole.size, stretch.end) - start};
    if (range_.size == 0) return;

    const int64_t first_span = range_.offset / LineSpan::kBytes;
    spans_.resize(ceil_div(range_.end(), LineSpan::kBytes) - first_span);
    std::iota(spans_.begin(), spans_.end(), first_span);
    if (options.shuffle_key) Random({*options.shuffle_key}).shuffle(std::span(spans_));
    for (int64_t passed = options.first_portion; next_span_ < spans_.size(); ++next_span_) {
      const ByteRange span = cell(spans_[next_span_], LineSpan::kBytes);
      const int64_t portions = ceil_div(span.end(), kPortionBytes) - span.offset / kPortionBytes;
      if (passed < portions) {
        passed_in_span_ = passed;
        break;
      }
      passed -= portions;
    }
  }

  std::unique_ptr<Portion> next() override {
    at_place([this] { fetch_ahead(); }, columns_->file()->path());
    if (ahead_.empty()) return nullptr;
    Fetched& fetched = ahead_.front();
    const int64_t portion = fetched.next_portion++;
    const ByteRange own = cell(portion, kPortionBytes);
    const bool is_cut = (first_ && first_->portion == portion) || (end_ && end_->portion == portion);
    const int64_t first = first_ && first_->portion == portion ? first_->record : 0;
    const int64_t end = end_ && end_->portion == portion ? end_->record : INT64_MAX;
    auto read = [span = fetched.span, own, whole = is_cut ? whole_portion(portion) : own, first, end] {
      RecordRun run = span->read(whole);
      run.keep(first, end);
      const auto count_before = [&](int64_t offset) {
        return std::ranges::lower_bound(run.records, offset, {}, std::bind_front(&RecordRun::offset_of, &run)) -
               run.records.begin();
      };
      if (whole.size > own.size) run.keep(count_before(own.offset), count_before(own.end()));
      return run;
    };
    if (own.end() == fetched.end) ahead_.pop_front();
    return std::make_unique<RecordPortion>(columns_, std::move(read), is_read_in_place(*columns_->file(), options_));
  }

 private:
  struct Fetched {
    std::shared_ptr<const LineSpan> span;
    int64_t next_portion = 0;
    int64_t end = 0;
  };

  /// The portions that hold the dataset's rows.
  ByteRange find_slice(const Dataset& dataset, size_t file) {
    const CatalogFile& entry = dataset.catalog()->files[file];
    const ShardExtent extent = dataset.extent_of(file);
    if (extent.rows == entry.rows) return {0, entry.status.size};
    if (extent.rows == 0) return {};
    const RestartPoints restarts = RestartPoints::from_notes(entry.notes);
    first_ = cut_before(restarts, extent.first_row);
    end_ = cut_before(restarts, extent.first_row + extent.rows - 1);
    ++end_->record;
    const int64_t start = first_->portion * kPortionBytes;
    return {start, whole_portion(end_->portion).end() - start};
  }

  /// The stretch's part of one cell of a grid.
  ByteRange cell(int64_t index, int64_t size) const {
    const int64_t start = std::max(index * size, range_.offset);
    return {start, std::min((index + 1) * size, range_.end()) - start};
  }

  ByteRange whole_portion(int64_t portion) const {
    const int64_t start = portion * kPortionBytes;
    return {start, std::min(kPortionBytes, columns_->file()->bytes()->size() - start)};
  }

  void fetch_ahead() {
    while (next_span_ < spans_.size() && (std::ssize(ahead_) - 1) * LineSpan::kBytes < options_.ahead_bytes) {
      const ByteRange span = cell(spans_[next_span_++], LineSpan::kBytes);
      const int64_t portion = span.offset / kPortionBytes + std::exchange(passed_in_span_, 0);
      // A cut counts records from its portion's start.
      const int64_t start = (first_ ? whole_portion(portion) : cell(portion, kPortionBytes)).offset;
      const int64_t end = first_ ? whole_portion((span.end() - 1) / kPortionBytes).end() : span.end();
      ahead_.push_back(
          {std::make_shared<const LineSpan>(columns_->file(), ByteRange{start, end - start}, options_.next_use),
           portion, span.end()});
    }
  }

  Columns columns_;
  ScanOptions options_;
  /// Both are set for a slice of the file.
  std::optional<Cut> first_;
  std::optional<Cut> end_;
  ByteRange range_;
  /// In the order of their visits.
  std::vector<int64_t> spans_;
  size_t next_span_ = 0;
  int64_t passed_in_span_ = 0;
  std::deque<Fetched> ahead_;
};

}  // namespace

std::unique_ptr<Scanner> scan_records(const Dataset& dataset, Stretch stretch, const ScanOptions& options,
                                      ReadSession& session, BufferPool& pool) {
  const CatalogFile& entry = dataset.catalog()->files[stretch.file];
  const auto start = [&]() -> std::unique_ptr<Scanner> {
    const auto columns = std::make_shared<const RecordColumns>(dataset, stretch.file, session.open(entry.status), pool);
    const RecordFile& file = *columns->file();
    const bool is_whole = dataset.extent_of(stretch.file).rows == entry.rows;
    if (file.can_be_split() && (is_whole || !entry.notes.empty())) {
      return std::make_unique<LineScanner>(columns, dataset, stretch, options);
    }
    // Blobs that are left in place are not read at all.
    const bool leaves_blobs = file.format().has_blobs() && is_read_in_place(file, options);
    if (options.shared_runs != nullptr && is_whole && !leaves_blobs) {
      return std::make_unique<SharingScanner>(columns, dataset, stretch, options);
    }
    return std::make_unique<StreamScanner>(columns, dataset, stretch, options);
  };
  return at_place(start, entry.status.path);
}

}  // namespace headrace
