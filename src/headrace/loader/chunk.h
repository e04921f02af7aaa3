#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "headrace/dataset/shard_reader.h"
#include "headrace/loader/context.h"
#include "headrace/order/epoch_order.h"

namespace headrace {

/// A block that one chunk after another reads on from. Each cursor is used by one task at a time.
struct BlockRun {
  std::shared_ptr<const FetchedBlock> block;
  int64_t block_rows = 0;
  std::vector<std::unique_ptr<Cursor>> cursors;
};

struct Segment {
  std::shared_ptr<BlockRun> run;
  int64_t first_row = 0;
  int64_t rows = 0;
  /// Whether the next chunk carries on with the cursors.
  bool hands_over = false;
};

/// Whole batches that are decoded together, one column at a time.
struct Chunk {
  struct Shuffled {
    EpochOrder order;
    Window window;
    /// Rows of the permuted window that were delivered before a resume.
    int64_t skipped_rows = 0;
  };

  std::vector<Segment> segments;
  std::optional<Shuffled> shuffled;
  /// Whether it takes over the cursors of the chunk before, and so must wait for it, column by column.
  bool continues = false;
  int64_t real_rows = 0;
  int64_t padding_rows = 0;
  /// An estimate of its decoded size.
  int64_t bytes = 0;
};

/// Decodes a chunk's columns. Different columns may be decoded at the same time.
class ChunkColumns {
 public:
  ChunkColumns(const LoaderContext& context, Chunk chunk) : context_(context), chunk_(std::move(chunk)) {}

  Array decode(size_t column);

 private:
  int64_t variable_bytes(size_t column) const;
  void read(size_t column, ArrayBuilder& into) const;

  const LoaderContext& context_;
  Chunk chunk_;
  std::once_flag is_permuted_;
  std::vector<uint32_t> permutation_;
};

/// What a column of a block takes, when decoded.
double bytes_per_row(const LoaderContext& context, const BlockRun& run, size_t column);

}  // namespace headrace
