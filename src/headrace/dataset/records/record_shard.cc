#include "headrace/dataset/records/record_shard.h"

#include <algorithm>
#include <map>
#include <mutex>
#include <utility>

#include "headrace/dataset/catalog.h"
#include "headrace/dataset/records/record_columns.h"
#include "headrace/dataset/records/restart_points.h"
#include "headrace/dataset/records/run_reader.h"

namespace headrace {
namespace {

constexpr Fetching kFetching{.ahead_bytes = 4 * kMiB};

struct DecodedBlock {
  /// Of the good records.
  std::vector<Array> arrays;
  /// In order. The errors name their places.
  std::vector<BadRecord> bad;
};

/// What a shard shares with its blocks. Thread-safe.
class StoredRecords {
 public:
  StoredRecords(const Dataset& dataset, size_t file, std::shared_ptr<File> bytes, BufferPool& pool)
      : columns_(dataset, file, std::move(bytes), pool) {
    const CatalogFile& entry = dataset.catalog()->files[file];
    if (entry.notes.empty()) {
      for (RunReader reader(this->file(), kFetching); const auto run = reader.next();) restarts_.add(*run);
    } else {
      restarts_ = RestartPoints::from_notes(entry.notes);
    }
    for (const RestartPoint& point : points()) rows_before_.push_back(rows_before_.back() + point.rows);
    check_record_count(rows(), entry.rows);
  }

  const RecordFile& file() const { return *columns_.file(); }
  const Schema& schema() const { return *columns_.schema(); }
  const std::vector<RestartPoint>& points() const { return restarts_.points; }
  int64_t rows() const { return rows_before_.back(); }
  bool is_compressed() const { return file().wrapping() != Wrapping::None; }

  /// When decompressed. A compressed file's last block is taken to end with its portion.
  ByteRange range_of(size_t block) const {
    const int64_t start = points()[block].offset;
    if (block + 1 < points().size()) return {start, points()[block + 1].offset - start};
    return {start, is_compressed() ? kPortionBytes - start % kPortionBytes : file().bytes()->size() - start};
  }

  RecordRun frame(size_t block, ByteSource& source) const {
    return at_place([&] { return read(block, source); }, file().path());
  }

  DecodedBlock decode(const RecordRun& run, BlockExtent rows) const {
    DecodedBlock decoded;
    decoded.arrays = columns_.decode(std::span(run.records).subspan(rows.first_row, rows.rows), decoded.bad);
    if (decoded.bad.empty()) return decoded;
    const RecordPlaces places(file(), run);
    for (BadRecord& record : decoded.bad) record.error = places.locate({record.index + rows.first_row, record.error});
    return decoded;
  }

 private:
  RecordRun read(size_t block, ByteSource& source) const {
    RecordRun run{.offset = points()[block].offset, .records_before = rows_before_[block]};
    if (is_compressed()) {
      run = read_on_to(points()[block].portion());
    } else {
      run.bytes = file().pool().copy(source.read(range_of(block)).bytes());
      frame_whole(file(), run);
    }
    at_place([&] { check_record_count(std::ssize(run.records), points()[block].rows); }, "block ", block);
    return run;
  }

  RecordRun read_on_to(int64_t portion) const {
    const std::scoped_lock lock(mutex_);
    std::unique_ptr<RunReader> reader = std::move(reader_);
    if (!reader || reader->portions() > portion) reader = std::make_unique<RunReader>(file(), kFetching);
    std::optional<RecordRun> run = reader->next();
    while (run && reader->portions() <= portion) run = reader->next();
    reader_ = std::move(reader);
    return std::move(run).value_or(RecordRun());
  }

  RecordColumns columns_;
  RestartPoints restarts_;
  std::vector<int64_t> rows_before_{0};
  mutable std::mutex mutex_;
  mutable std::unique_ptr<RunReader> reader_;
};

/// A bad record is an error only for whoever reads it.
class DecodedCursor final : public Cursor {
 public:
  DecodedCursor(std::shared_ptr<const DecodedBlock> block, size_t column) : block_(std::move(block)), column_(column) {}

  void skip(int64_t rows) override { row_ += rows; }
  void read(int64_t rows, ArrayBuilder& into) override {
    const auto next_bad = std::ranges::lower_bound(block_->bad, static_cast<size_t>(row_), {}, &BadRecord::index);
    if (next_bad != block_->bad.end() && std::cmp_less(next_bad->index, row_ + rows)) throw Error(next_bad->error);
    into.append(block_->arrays[column_], row_ - (next_bad - block_->bad.begin()), rows);
    row_ += rows;
  }

 private:
  std::shared_ptr<const DecodedBlock> block_;
  size_t column_;
  int64_t row_ = 0;
};

/// A block's records, which the first of its parts to be opened finds for all.
struct RunOfParts {
  std::mutex mutex;
  std::optional<RecordRun> run;
};

/// The first column to be opened decodes them all.
class RecordBlock final : public Block {
 public:
  /// Only a part has a shared run.
  RecordBlock(std::shared_ptr<const StoredRecords> stored, size_t index, BlockExtent rows,
              std::shared_ptr<RunOfParts> shared = nullptr)
      : stored_(std::move(stored)), index_(index), rows_(rows), shared_(std::move(shared)) {}

  std::vector<ByteRange> ranges() const override {
    if (stored_->is_compressed() || stored_->schema().fields.empty()) return {};
    return {stored_->range_of(index_)};
  }

  int64_t decoded_bytes(size_t /*column*/) const override {
    return stored_->range_of(index_).size / std::ssize(stored_->schema().fields);
  }

  std::unique_ptr<Cursor> open(size_t column, ByteSource& source, BufferPool& /*pool*/) const override {
    const std::scoped_lock lock(mutex_);
    if (!decoded_) decoded_ = std::make_shared<const DecodedBlock>(decode(source));
    return std::make_unique<DecodedCursor>(decoded_, column);
  }

 private:
  DecodedBlock decode(ByteSource& source) const {
    if (!shared_) return stored_->decode(stored_->frame(index_, source), rows_);
    const std::scoped_lock lock(shared_->mutex);
    if (!shared_->run) shared_->run = stored_->frame(index_, source);
    return stored_->decode(*shared_->run, rows_);
  }

  std::shared_ptr<const StoredRecords> stored_;
  size_t index_;
  BlockExtent rows_;
  std::shared_ptr<RunOfParts> shared_;
  mutable std::mutex mutex_;
  mutable std::shared_ptr<const DecodedBlock> decoded_;
};

class RecordShard final : public Shard {
 public:
  explicit RecordShard(std::shared_ptr<const StoredRecords> stored) : stored_(std::move(stored)) {}

  const Schema& schema() const override { return stored_->schema(); }
  int64_t count_rows() override { return stored_->rows(); }
  void select(std::vector<size_t> /*columns*/) override {}

  std::optional<int64_t> block_rows(size_t index) override {
    if (index >= stored_->points().size()) return std::nullopt;
    return stored_->points()[index].rows;
  }

  std::shared_ptr<const Block> block(size_t index) override {
    // Pieces of one block that are read together share its arrays.
    std::shared_ptr<const Block> block = blocks_in_use_[index].lock();
    if (!block) blocks_in_use_[index] = block = std::make_shared<const RecordBlock>(stored_, index, all_of(index));
    return block;
  }

  BlockPart part(size_t index, BlockExtent rows) override {
    std::shared_ptr<RunOfParts> shared = runs_in_use_[index].lock();
    if (!shared) runs_in_use_[index] = shared = std::make_shared<RunOfParts>();
    return {std::make_shared<const RecordBlock>(stored_, index, rows, std::move(shared)), rows};
  }

  bool is_sequential() const override { return stored_->is_compressed(); }

  std::vector<ColumnCost> measure(size_t index) override {
    std::vector<ColumnCost> costs;
    const DecodedBlock decoded = stored_->decode(stored_->frame(index, *stored_->file().bytes()), all_of(index));
    for (const Array& array : decoded.arrays) {
      const int64_t bytes = array.byte_size(0, array.length);
      costs.push_back({static_cast<double>(bytes) / static_cast<double>(std::max<int64_t>(array.length, 1)), bytes,
                       /*is_decoded_with_others=*/true});
    }
    return costs;
  }

  ShardDescription describe() override { return {.columns = std::vector<ColumnStorage>(schema().fields.size())}; }

 private:
  BlockExtent all_of(size_t index) const { return {0, stored_->points()[index].rows}; }

  std::shared_ptr<const StoredRecords> stored_;
  std::map<size_t, std::weak_ptr<const Block>> blocks_in_use_;
  std::map<size_t, std::weak_ptr<RunOfParts>> runs_in_use_;
};

}  // namespace

std::unique_ptr<Shard> open_record_shard(const Dataset& dataset, size_t file, std::shared_ptr<File> bytes,
                                         BufferPool& pool) {
  return std::make_unique<RecordShard>(std::make_shared<const StoredRecords>(dataset, file, std::move(bytes), pool));
}

}  // namespace headrace
