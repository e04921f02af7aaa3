#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "headrace/dataset/dataset.h"

// A dataset's view of the format seam. Columns are numbered as in the dataset's schema, partition columns included,
// and every error names its file, block and column.
namespace headrace {

/// A block whose bytes are on their way. It keeps its file alive. Thread-safe.
class FetchedBlock {
 public:
  virtual ~FetchedBlock() = default;
  /// The cursor stands at the block's first row. The block must outlive it.
  virtual std::unique_ptr<Cursor> open(size_t column) const = 0;
  /// See Block::decoded_bytes.
  virtual int64_t decoded_bytes(size_t column) const = 0;
  /// The stored size of the dataset's columns.
  virtual int64_t stored_bytes() const = 0;
};

/// One open file of a dataset. The session and the pool outlive it and its blocks. Not thread-safe.
class ShardReader {
 public:
  ShardReader(const Dataset& dataset, size_t file, ReadSession& session, BufferPool& pool);
  ~ShardReader();
  ShardReader(const ShardReader&) = delete;
  ShardReader& operator=(const ShardReader&) = delete;

  /// Parses only as far as this block. Nothing past the last. Blocks may be empty.
  /// It is an error for the blocks to hold more or fewer rows than the file said when the dataset was opened.
  std::optional<BlockExtent> block(size_t index);
  /// The block that holds a row of the file, and its index.
  std::pair<size_t, BlockExtent> find_block(int64_t row);
  /// See Shard::is_sequential.
  bool is_sequential() const;
  /// The rest take a block that has been found. See File::fetch for the limit.
  std::shared_ptr<const FetchedBlock> fetch(size_t index, int64_t memory_limit, NextUse next_use = kNeverAgain);
  /// See Shard::part.
  std::pair<std::shared_ptr<const FetchedBlock>, BlockExtent> part(size_t index, BlockExtent rows);
  /// Makes later parts cheaper to read, where that can be done. It is worth it for a dozen or so.
  void expect_many_parts();
  std::vector<ColumnCost> measure(size_t index);
  ShardDescription describe();
  void check_whole();

 private:
  struct OpenFile;
  class OpenBlock;

  /// False at the end.
  bool list_next_block();

  std::shared_ptr<OpenFile> file_;
  std::vector<BlockExtent> blocks_;
  /// What parts are read from, if not the file itself.
  std::shared_ptr<ByteSource> mapping_;
};

}  // namespace headrace
