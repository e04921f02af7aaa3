#pragma once

#include <memory>
#include <span>
#include <vector>

#include "headrace/format/format.h"
#include "headrace/format/ipc/array_loader.h"

namespace headrace::ipc {

class RecordBatch final : public Block {
 public:
  /// `stored` is the schema with its encodings, and `selection` picks from its fields.
  RecordBatch(std::shared_ptr<const Schema> stored, std::span<const size_t> selection, BatchLayout layout,
              DictionaryValues dictionaries);

  std::vector<ByteRange> ranges() const override;
  int64_t decoded_bytes(size_t column) const override;
  std::unique_ptr<Cursor> open(size_t column, ByteSource& source, BufferPool& pool) const override;

  /// Whether its cursors read no more of any buffer than the rows that they are asked for.
  bool reads_only_its_rows() const;
  ColumnCost measure(size_t column, ByteSource& source) const;
  void add_storage(size_t column, ByteSource& source, ColumnStorage& total) const;

 private:
  struct Column {
    const Field* field;
    BatchLayout::Position begin;
    BatchLayout::Position end;
  };
  class ColumnCursor;

  std::span<const ByteRange> buffers_of(const Column& column) const;
  int64_t uncompressed_bytes(const Column& column, ByteSource& source) const;
  int64_t dictionary_bytes(const Field& field, BatchLayout::Position& position) const;

  std::shared_ptr<const Schema> stored_;
  BatchLayout layout_;
  DictionaryValues dictionaries_;
  std::vector<Column> columns_;
};

}  // namespace headrace::ipc
