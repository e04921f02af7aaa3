#include "headrace/format/ipc/record_batch.h"

#include <algorithm>

namespace headrace::ipc {

class RecordBatch::ColumnCursor final : public Cursor {
 public:
  ColumnCursor(const RecordBatch& batch, const Column& column, ByteSource& source, BufferPool& pool)
      : batch_(batch), column_(column), source_(source), pool_(pool) {}

  void skip(int64_t rows) override { row_ += rows; }

  void read(int64_t rows, ArrayBuilder& into) override {
    if (ArrayLoader::loads_whole(*column_.field, batch_.layout_)) {
      if (!whole_) whole_ = load(0, batch_.layout_.rows);
      into.share(*whole_, row_, rows);
    } else {
      into.share(load(row_, rows), 0, rows);
    }
    row_ += rows;
  }

 private:
  Array load(int64_t start, int64_t count) const {
    return ArrayLoader(batch_.layout_, column_.begin, batch_.dictionaries_, source_, pool_)
        .load(*column_.field, start, count);
  }

  const RecordBatch& batch_;
  const Column& column_;
  ByteSource& source_;
  BufferPool& pool_;
  int64_t row_ = 0;
  std::optional<Array> whole_;
};

RecordBatch::RecordBatch(std::shared_ptr<const Schema> stored, std::span<const size_t> selection, BatchLayout layout,
                         DictionaryValues dictionaries)
    : stored_(std::move(stored)), layout_(std::move(layout)), dictionaries_(std::move(dictionaries)) {
  std::vector<BatchLayout::Position> starts(1);
  starts.reserve(stored_->fields.size() + 1);
  for (const Field& field : stored_->fields) {
    BatchLayout::Position position = starts.back();
    layout_.pass(field, position);
    const int64_t length = layout_.nodes[starts.back().node].length;
    if (length != layout_.rows)
      corrupt("column '", field.name, "' has ", length, " rows, and its batch ", layout_.rows);
    starts.push_back(position);
  }
  if (starts.back().node != layout_.nodes.size()) {
    corrupt("the metadata is damaged: it lists more arrays than the schema has");
  }
  columns_.reserve(selection.size());
  for (const size_t index : selection) columns_.push_back({&stored_->fields[index], starts[index], starts[index + 1]});
}

std::span<const ByteRange> RecordBatch::buffers_of(const Column& column) const {
  return std::span(layout_.buffers).subspan(column.begin.buffer, column.end.buffer - column.begin.buffer);
}

std::vector<ByteRange> RecordBatch::ranges() const {
  std::vector<ByteRange> ranges;
  for (const Column& column : columns_) {
    std::ranges::copy_if(buffers_of(column), std::back_inserter(ranges),
                         [](ByteRange range) { return range.size > 0; });
  }
  return ranges;
}

int64_t RecordBatch::decoded_bytes(size_t column) const {
  int64_t stored = 0;
  for (const ByteRange buffer : buffers_of(columns_[column])) stored += buffer.size;
  return stored;
}

std::unique_ptr<Cursor> RecordBatch::open(size_t column, ByteSource& source, BufferPool& pool) const {
  return std::make_unique<ColumnCursor>(*this, columns_[column], source, pool);
}

bool RecordBatch::reads_only_its_rows() const {
  return std::ranges::none_of(columns_,
                              [&](const Column& column) { return ArrayLoader::loads_whole(*column.field, layout_); });
}

int64_t RecordBatch::uncompressed_bytes(const Column& column, ByteSource& source) const {
  int64_t total = 0;
  for (const ByteRange buffer : buffers_of(column)) {
    const bool has_prefix = layout_.codec != Codec::None && buffer.size >= kSizePrefixBytes;
    total +=
        has_prefix
            ? declared_size(source.read({buffer.offset, kSizePrefixBytes}).bytes(), buffer.size).value_or(buffer.size)
            : buffer.size;
  }
  return total;
}

// What the dictionary-encoded arrays at `position` expand to, if their values are of average size.
int64_t RecordBatch::dictionary_bytes(const Field& field, BatchLayout::Position& position) const {
  const int64_t length = layout_.nodes[position.node++].length;
  if (field.shape.layout == Layout::Dictionary) {
    const Array& values = dictionaries_.at(&field);
    return std::min<int64_t>(length, INT32_MAX) *
           (values.byte_size(0, values.length) / std::max<int64_t>(values.length, 1));
  }
  int64_t total = 0;
  for (const Field& child : field.children) total += dictionary_bytes(child, position);
  return total;
}

ColumnCost RecordBatch::measure(size_t column, ByteSource& source) const {
  const Column& measured = columns_[column];
  const int64_t stored = uncompressed_bytes(measured, source);
  BatchLayout::Position position = measured.begin;
  const int64_t decoded = stored + dictionary_bytes(*measured.field, position);
  return {.bytes_per_row = static_cast<double>(decoded) / static_cast<double>(std::max<int64_t>(layout_.rows, 1)),
          .cursor_bytes = ArrayLoader::loads_whole(*measured.field, layout_) ? stored : 0};
}

void RecordBatch::add_storage(size_t column, ByteSource& source, ColumnStorage& total) const {
  total.stored_bytes += decoded_bytes(column);
  total.uncompressed_bytes += uncompressed_bytes(columns_[column], source);
  total.codecs.emplace(codec_name(layout_.codec));
  total.encodings.emplace(columns_[column].field->shape.layout == Layout::Dictionary ? "DICTIONARY" : "PLAIN");
}

}  // namespace headrace::ipc
