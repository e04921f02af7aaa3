#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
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
  std::optional<Shuffled> shuffled;
  int64_t rows = 0;
  /// An estimate of its decoded size.
  int64_t bytes = 0;
};

/// Decodes a chunk into `arrays`, with a task for each group of columns.
class ChunkDecoding final : public Work {
 public:
  ChunkDecoding(const LoaderContext& context, Chunk chunk, std::shared_ptr<std::vector<Array>> arrays)
      : context_(context),
        source_(context.source(chunk.stream)),
        chunk_(std::move(chunk)),
        arrays_(std::move(arrays)) {}

  size_t count_tasks() const override { return context_.sizing.chunks[chunk_.stream].group_ends.size(); }
  void run(size_t task) override;

 private:
  Array decode(size_t column);
  int64_t variable_bytes(size_t column) const;
  void read(size_t column, ArrayBuilder& into) const;

  const LoaderContext& context_;
  const StreamSource& source_;
  Chunk chunk_;
  std::shared_ptr<std::vector<Array>> arrays_;
  std::once_flag is_permuted_;
  std::vector<uint32_t> permutation_;
};

/// What a column of a block takes, when decoded.
double bytes_per_row(const StreamSource& source, const BlockRun& run, size_t column);

}  // namespace headrace
