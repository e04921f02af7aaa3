#include "reading.h"

#include <numeric>

#include "headrace/column/digest.h"
#include "headrace/column/type_sizes.h"
#include "headrace/column/validate_text.h"
#include "headrace/dataset/row_reader.h"
#include "headrace/dataset/scanner.h"
#include "headrace/dataset/scoped_session.h"
#include "targets.h"

namespace headrace::fuzz {
namespace {

constexpr int64_t kLongestStep = 1000;
// A few bytes can honestly encode billions of nulls, which it would teach nothing to read.
constexpr int64_t kMostRows = 50'000;
constexpr int64_t kMostScannedRows = 5000;

void check_array(const Field& field, const Array& array, int64_t rows, ColumnDigest& digest) {
  require(array.length == rows, "an array has the rows that were asked for");
  digest.update(field, array, 0, rows);
  require(find_invalid_text(field, array).value_or(-1) < rows, "bad text lies in a row");
}

void read_column(Cursor& cursor, const Field& field, int64_t rows, BufferPool& pool, Random& random) {
  ColumnDigest digest;
  while (rows > 0) {
    const auto step = static_cast<int64_t>(1 + random.below(std::min(rows, kLongestStep)));
    rows -= step;
    if (random.below(4) == 0) {
      cursor.skip(step);
      continue;
    }
    ArrayBuilder builder(field, pool);
    builder.expect(step);
    cursor.read(step, builder);
    check_array(field, builder.finish(), step, digest);
  }
}

class TableDigest {
 public:
  void add(const Batch& batch) {
    columns_.resize(batch.schema->fields.size());
    for (size_t column = 0; column < columns_.size() && batch.rows > 0; ++column) {
      check_array(batch.schema->fields[column], batch.column(column), batch.rows, columns_[column]);
    }
    rows_ += batch.rows;
  }

  int64_t rows() const { return rows_; }

  bool operator==(const TableDigest& other) const {
    return rows_ == other.rows_ &&
           (rows_ == 0 || std::ranges::equal(columns_, other.columns_, {}, &ColumnDigest::value, &ColumnDigest::value));
  }

 private:
  std::vector<ColumnDigest> columns_;
  int64_t rows_ = 0;
};

TableDigest scan_in_stretches(const Dataset& dataset, int64_t stretches, BufferPool& pool) {
  const std::unique_ptr<ReadSession> session = dataset.storage().start_reading({.pool = &pool});
  SkippedRows skipped(dataset.skip_bad());
  TableDigest digest;
  for (const ScanExtent& extent : scan_extents(dataset)) {
    for (int64_t part = 0; part < stretches; ++part) {
      const Stretch stretch{extent.file, Stretch::kWhole * part / stretches, Stretch::kWhole * (part + 1) / stretches};
      const std::unique_ptr<Scanner> scanner = scan(dataset, stretch, {}, *session, pool);
      while (const std::unique_ptr<Portion> portion = scanner->next()) digest.add(portion->decode(skipped));
    }
  }
  return digest;
}

}  // namespace

int64_t read_shard(Shard& shard, std::span<const size_t> columns, ByteSource& file, BufferPool& pool, Random& random) {
  check_type_sizes(shard.schema().fields);
  int64_t total = 0;
  for (size_t index = 0; const std::optional<int64_t> rows = shard.block_rows(index); ++index) {
    const std::shared_ptr<const Block> block = shard.block(index);
    block->ranges();
    shard.measure(index);
    const int64_t read = std::clamp<int64_t>(kMostRows - total, 0, *rows);
    for (size_t column = 0; column < columns.size() && read > 0; ++column) {
      read_column(*block->open(column, file, pool), shard.schema().fields[columns[column]], read, pool, random);
    }
    total += read;
  }
  shard.describe();
  shard.check_whole();
  return total;
}

void read_records(const RecordFormat& format, Bytes file, BufferPool& pool) {
  const Buffer stored = pool.copy(file);
  const FileStart start = format.read_start(stored.bytes().first(std::min(format.head_bytes(), stored.size())));
  const RecordFormat& own = start.format ? *start.format : format;
  const Bytes body = stored.bytes().subspan(start.skipped_bytes);
  std::vector<Bytes> records;
  own.frame(body, /*is_end=*/true, records);

  // Half of the records leave the others to meet a schema that does not fit them.
  for (const size_t shown : {records.size() / 2, records.size()}) {
    const std::unique_ptr<SchemaLearner> learner = own.start_learning();
    learner->learn(std::span(records).first(shown / 2));
    const std::unique_ptr<SchemaLearner> later = own.start_learning();
    later->learn(std::span(records).subspan(shown / 2, shown - shown / 2));
    learner->merge(*later);
    const auto schema = std::make_shared<const Schema>(learner->schema());
    const bool is_whole = shown == records.size();
    std::vector<BadRecord> bad;
    auto arrays = own.make_decoder(*schema, /*is_every_column=*/is_whole)->decode(records, pool, bad);
    check_batch({.schema = schema,
                 .arrays = std::make_shared<const std::vector<Array>>(std::move(arrays)),
                 .rows = std::ssize(records) - std::ssize(bad)});
    for (const BadRecord& record : bad) require(record.error.kind() != ErrorKind::Internal, record.error.what());
    if (is_whole && !bad.empty()) throw Error(bad[0].error);
  }
}

void read_dataset(const Dataset& dataset, BufferPool& pool) {
  const Dataset counted = dataset.counted();
  if (counted.rows() > kMostScannedRows) return;
  const TableDigest whole = scan_in_stretches(counted, 1, pool);
  require(whole == scan_in_stretches(counted, 3, pool), "stretches hold each row once");
  if (dataset.skip_bad() > 0) return;
  require(whole.rows() == counted.rows(), "a scan gives the rows that were counted");
  std::vector<int64_t> numbers(counted.rows());
  std::iota(numbers.begin(), numbers.end(), 0);
  TableDigest taken;
  taken.add(RowReader(counted).take(numbers));
  require(whole == taken, "taking gives the rows that scanning does");
}

void check_batch(const Batch& batch) { TableDigest().add(batch); }

}  // namespace headrace::fuzz
