#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "headrace/dataset/shard_reader.h"
#include "headrace/loader/context.h"
#include "headrace/loader/job.h"

namespace headrace {

/// A block that one chunk after another reads on from. Each cursor is used by one task at a time.
struct BlockRun {
  std::shared_ptr<const FetchedBlock> block;
  int64_t block_rows = 0;
  std::vector<std::unique_ptr<Cursor>> cursors;
  /// Counts its feed's runs. It says which task reads a column that several share.
  size_t number = 0;
};

struct Segment {
  std::shared_ptr<BlockRun> run;
  int64_t first_row = 0;
  int64_t rows = 0;
  /// Whether a later segment carries on with the cursors.
  bool hands_over = false;
};

/// Rows of one lane and stream that are decoded together, one column at a time.
struct Chunk {
  struct Shuffled {
    Window window;
    /// Rows of the permuted window that were delivered before a resume.
    int64_t skipped_rows = 0;
  };

  size_t stream = 0;
  std::vector<Segment> segments;
  /// Rows that follow the segments, and that another job decodes.
  std::shared_ptr<const std::vector<Array>> last_rows;
  std::optional<Shuffled> shuffled;
  int64_t rows = 0;
  /// An estimate of its decoded size.
  int64_t bytes = 0;
};

/// Reads a column of a stream's segments. Different columns, or runs, may be read at the same time.
class SegmentDecoder {
 public:
  SegmentDecoder(const LoaderContext& context, size_t stream) : context_(context), source_(context.source(stream)) {}

  /// The segments' rows, and then any of `last_rows`. They may lie in memory that a cursor gave.
  Array decode(size_t column, std::span<const Segment> segments, const Array* last_rows = nullptr) const;
  /// The same, but holding no more memory than the budget has room for.
  Array decode_to_keep(size_t column, std::span<const Segment> segments, const Array* last_rows = nullptr) const;
  /// The same for one segment, whose strings may be left in their pages.
  Array view_to_keep(size_t column, const Segment& segment) const;
  ArrayBuilder start(size_t column, int64_t rows, int64_t bytes) const;

 private:
  Array copy_of(size_t column, std::span<const Array> parts) const;
  Array join(size_t column, std::span<const Segment> segments) const;

  const LoaderContext& context_;
  const StreamSource& source_;
};

/// What a column of a block takes, when decoded.
double bytes_per_row(const StreamSource& source, const BlockRun& run, size_t column);

}  // namespace headrace
