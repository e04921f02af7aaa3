#include "headrace/dataset/shard_reader.h"

#include <algorithm>
#include <variant>

#include "headrace/base/error.h"
#include "headrace/dataset/catalog.h"
#include "headrace/dataset/constant_column.h"
#include "headrace/dataset/records/record_shard.h"
#include "headrace/dataset/schema_matching.h"
#include "headrace/dataset/survey.h"
#include "headrace/dataset/token_files.h"
#include "headrace/format/viewing_cursor.h"
#include "headrace/io/mapped_file.h"

namespace headrace {

/// What a reader shares with its blocks. They use only the parts that never change.
struct ShardReader::OpenFile {
  /// A place in the shard's selection, unless the column needs no reading.
  using Column = std::variant<size_t, ConstantColumn>;

  std::shared_ptr<const Catalog> catalog;
  const CatalogFile& entry;
  std::shared_ptr<const Schema> schema;
  BufferPool& pool;
  std::shared_ptr<File> bytes;
  std::shared_ptr<File> companion;
  std::unique_ptr<Shard> shard;
  /// For each of the dataset's columns.
  std::vector<Column> columns;
  io::MappableFile* mappable = nullptr;

  void open(const Dataset& dataset, size_t file, ReadSession& session) {
    bytes = session.open(entry.status);
    mappable = dynamic_cast<io::MappableFile*>(bytes.get());
    if (entry.format->records() == nullptr) {
      const auto beside =
          entry.format->has_companion() ? find_companion(*catalog->storage, entry.status) : std::nullopt;
      if (beside) companion = session.open(*beside);
      open_shard(dataset, catalog->is_checked[file]);
      return;
    }
    shard = open_record_shard(dataset, file, bytes, pool);
    for (size_t column = 0; column < schema->fields.size(); ++column) columns.emplace_back(column);
  }

  void open_shard(const Dataset& dataset, std::atomic<bool>& is_checked) {
    const std::vector<size_t>& catalog_columns = dataset.catalog_columns();
    const bool needs_check = entry.index && !is_checked;
    if (needs_check) check_fingerprint(*bytes, entry.rows, entry.fingerprint, *entry.index);
    shard = companion ? entry.format->open_pair(*bytes, *companion)
                      : entry.format->open_with_notes(*bytes, pool, entry.notes);
    const ColumnMap& map = catalog->column_maps[entry.column_map];
    shard->assume(map.kind->schema, !dataset.has_chosen_columns());
    const std::vector<Field>& stored = shard->schema().fields;
    if (needs_check) {
      if (shard->count_rows() != entry.rows) fail_stale(*entry.index, "its number of rows has changed");
      if (hash_fields(stored) != map.stored_hash) fail_stale(*entry.index, "its columns have changed");
      is_checked = true;
    }
    if (hash_fields(stored) != map.stored_hash) fail(ErrorKind::Io, "its columns changed after the dataset was opened");
    std::vector<size_t> selection;
    columns.reserve(catalog_columns.size());
    for (const size_t column : catalog_columns) {
      const Field& field = catalog->schema.fields[column];
      const size_t place = map.places[column];
      if (place >= stored.size()) {
        columns.emplace_back(ConstantColumn(field, entry.partitions[place - stored.size()]));
      } else if (stored[place].shape.layout == Layout::Null && field.shape.layout != Layout::Null) {
        columns.emplace_back(ConstantColumn(field));
      } else {
        columns.emplace_back(selection.size());
        selection.push_back(place);
      }
    }
    shard->select(std::move(selection));
  }

  /// Turns a value for each selected column of the shard into one for each column of the dataset.
  template <class T, class OfConstant>
  std::vector<T> for_dataset(std::vector<T> selected, const OfConstant& of_constant) const {
    std::vector<T> values;
    values.reserve(columns.size());
    for (const Column& column : columns) {
      const auto* constant = std::get_if<ConstantColumn>(&column);
      values.push_back(constant ? of_constant(*constant) : std::move(selected[std::get<size_t>(column)]));
    }
    return values;
  }

  template <class Action, class... Parts>
  decltype(auto) at_block(size_t block, const Action& action, const Parts&... inner_place) const {
    // As at_place, but looks nothing up until there is an error.
    try {
      return action();
    } catch (Error& error) {
      if (entry.format->records() == nullptr) {
        error.add_place(concat(entry.status.path, ": ", entry.format->block_noun(), " ", block, inner_place...));
      } else if (!error.message().starts_with(entry.status.path)) {
        // A record names its own place, but a failed fetch has none yet.
        error.add_place(entry.status.path);
      }
      throw;
    }
  }
};

class ShardReader::OpenBlock final : public FetchedBlock {
 public:
  OpenBlock(std::shared_ptr<const OpenFile> file, size_t index, int64_t rows, int64_t memory_limit, NextUse next_use)
      : file_(std::move(file)), index_(index), rows_(rows), block_(file_->shard->block(index)) {
    std::vector<ByteRange> ranges = block_->ranges();
    for (const ByteRange& range : ranges) stored_bytes_ += range.size;
    source_ = file_->bytes->fetch(std::move(ranges), memory_limit, next_use);
  }

  OpenBlock(std::shared_ptr<const OpenFile> file, size_t index, const BlockPart& part,
            std::shared_ptr<ByteSource> source)
      : file_(std::move(file)),
        index_(index),
        rows_(part.extent.rows),
        block_(part.block),
        source_(std::move(source)) {}

  std::unique_ptr<Cursor> open(size_t column) const override {
    const OpenFile::Column& origin = file_->columns[column];
    if (const auto* constant = std::get_if<ConstantColumn>(&origin)) return constant->open();
    auto cursor = at_column(column, [&] { return block_->open(std::get<size_t>(origin), *source_, file_->pool); });
    return std::make_unique<PlacedCursor>(*this, column, std::move(cursor));
  }

  int64_t decoded_bytes(size_t column) const override {
    const OpenFile::Column& origin = file_->columns[column];
    if (const auto* constant = std::get_if<ConstantColumn>(&origin)) return constant->bytes_per_row() * rows_;
    return at_column(column, [&] { return block_->decoded_bytes(std::get<size_t>(origin)); });
  }

  int64_t stored_bytes() const override { return stored_bytes_; }

 private:
  /// Adds the place to a cursor's errors.
  class PlacedCursor final : public ViewingCursor {
   public:
    PlacedCursor(const OpenBlock& block, size_t column, std::unique_ptr<Cursor> cursor)
        : block_(block), column_(column), cursor_(std::move(cursor)) {}

    void skip(int64_t rows) override {
      block_.at_column(column_, [&] { cursor_->skip(rows); });
    }
    void read(int64_t rows, ArrayBuilder& into) override {
      block_.at_column(column_, [&] { cursor_->read(rows, into); });
    }
    std::optional<Array> view(int64_t rows) override {
      return block_.at_column(column_, [&] { return try_to_view(*cursor_, rows); });
    }

   private:
    const OpenBlock& block_;
    size_t column_;
    std::unique_ptr<Cursor> cursor_;
  };

  template <class Action>
  std::invoke_result_t<Action> at_column(size_t column, const Action& action) const {
    // Blocks and cursors keep mapped bytes from one call to the next.
    if (io::MappableFile* mappable = file_->mappable; mappable != nullptr && mappable->mapped().was_mapped())
      io::MappedReading::admit(mappable->mapped());
    return file_->at_block(index_, action, ": column '", file_->schema->fields[column].name, "'");
  }

  std::shared_ptr<const OpenFile> file_;
  size_t index_;
  int64_t rows_;
  std::shared_ptr<const Block> block_;
  std::shared_ptr<ByteSource> source_;
  int64_t stored_bytes_ = 0;
};

ShardReader::ShardReader(const Dataset& dataset, size_t file, ReadSession& session, BufferPool& pool)
    : file_(std::make_shared<OpenFile>(OpenFile{
          dataset.catalog(), dataset.catalog()->files[file], dataset.schema(), pool, nullptr, nullptr, nullptr, {}})) {
  at_place([&] { file_->open(dataset, file, session); }, file_->entry.status.path);
}

ShardReader::~ShardReader() = default;

std::optional<BlockExtent> ShardReader::block(size_t index) {
  while (index >= blocks_.size()) {
    if (!at_place([this] { return list_next_block(); }, file_->entry.status.path)) return std::nullopt;
  }
  return blocks_[index];
}

std::pair<size_t, BlockExtent> ShardReader::find_block(int64_t row) {
  const auto end_of = [](const BlockExtent& extent) { return extent.first_row + extent.rows; };
  while (blocks_.empty() || end_of(blocks_.back()) <= row) {
    if (!block(blocks_.size())) fail(ErrorKind::Internal, "a row lies past its file's last block");
  }
  const auto found = std::ranges::upper_bound(blocks_, row, {}, end_of);
  return {found - blocks_.begin(), *found};
}

bool ShardReader::is_sequential() const { return file_->shard->is_sequential(); }

bool ShardReader::list_next_block() {
  const int64_t listed = blocks_.empty() ? 0 : blocks_.back().first_row + blocks_.back().rows;
  const int64_t expected = file_->entry.rows;
  const std::optional<int64_t> rows = file_->shard->block_rows(blocks_.size());
  if (rows ? *rows > expected - listed : listed < expected) {
    corrupt("it holds ", rows ? "more" : "fewer", " rows than the ", expected, " counted when the dataset was opened");
  }
  if (rows) blocks_.push_back({.first_row = listed, .rows = *rows});
  return rows.has_value();
}

std::shared_ptr<const FetchedBlock> ShardReader::fetch(size_t index, int64_t memory_limit, NextUse next_use) {
  return file_->at_block(index, [&] {
    return std::make_shared<const OpenBlock>(file_, index, blocks_[index].rows, memory_limit, next_use);
  });
}

std::pair<std::shared_ptr<const FetchedBlock>, BlockExtent> ShardReader::part(size_t index, BlockExtent rows) {
  const BlockPart part = file_->at_block(index, [&] { return file_->shard->part(index, rows); });
  return {
      part.block ? std::make_shared<const OpenBlock>(file_, index, part, mapping_ ? mapping_ : file_->bytes) : nullptr,
      part.extent};
}

void ShardReader::expect_many_parts() {
  if (file_->mappable == nullptr) return;
  mapping_ = at_place([this] { return file_->mappable->map_whole(); }, file_->entry.status.path);
}

std::vector<ColumnCost> ShardReader::measure(size_t index) {
  return file_->for_dataset(file_->at_block(index, [&] { return file_->shard->measure(index); }),
                            [](const ConstantColumn& constant) {
                              return ColumnCost{.bytes_per_row = static_cast<double>(constant.bytes_per_row())};
                            });
}

ShardDescription ShardReader::describe() {
  ShardDescription description = at_place([this] { return file_->shard->describe(); }, file_->entry.status.path);
  description.columns =
      file_->for_dataset(std::move(description.columns), [](const ConstantColumn&) { return ColumnStorage(); });
  return description;
}

void ShardReader::check_whole() {
  at_place([this] { file_->shard->check_whole(); }, file_->entry.status.path);
}

}  // namespace headrace
