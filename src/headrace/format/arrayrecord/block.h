#pragma once

#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include "headrace/format/arrayrecord/chunk.h"
#include "headrace/format/arrayrecord/footer.h"
#include "headrace/format/record_format.h"

namespace headrace::arrayrecord {

/// Some groups that follow each other. Their records are decoded a slab at a time, for all columns at once, when the
/// first cursor gets there. So one row costs one slab, and a group of many megabytes gives its first rows at once.
class GroupBlock final : public Block {
 public:
  /// `column_bytes` has an estimate for each of the decoder's columns.
  GroupBlock(std::span<const Group> groups, std::shared_ptr<const RecordDecoder> decoder,
             std::vector<int64_t> column_bytes);

  std::vector<ByteRange> ranges() const override;
  int64_t decoded_bytes(size_t column) const override { return column_bytes_[column]; }
  std::unique_ptr<Cursor> open(size_t column, ByteSource& source, BufferPool& pool) const override;

  /// Shows it the first records, about `bytes` of them.
  void teach(SchemaLearner& learner, int64_t bytes, ByteSource& source, BufferPool& pool) const;

 private:
  class ColumnCursor;

  /// Small groups that make one slab, or a large one that makes several, which are decompressed in order.
  struct Run {
    std::span<const Group> groups;
    std::mutex mutex;
    size_t next_slab = 0;
    size_t end_slab = 0;
    /// While a large group is being read.
    Buffer stored;
    ChunkReader reader;
    size_t next_record = 0;
  };

  struct Slab {
    Run* run = nullptr;
    /// In the block.
    int64_t first_row = 0;
    int64_t rows = 0;
    /// Kept until they are decoded.
    Buffer bytes;
    std::vector<Bytes> records;
    std::mutex mutex;
    std::vector<Array> arrays;
  };

  void add_run(std::span<const Group> groups, int64_t slabs);
  void decompress_up_to(size_t slab, ByteSource& source, BufferPool& pool) const;
  static void decompress_groups(Slab& slab, ByteSource& source, BufferPool& pool);
  static void decompress_part(Slab& slab, ByteSource& source, BufferPool& pool);
  const std::vector<Array>& arrays_of(size_t index, ByteSource& source, BufferPool& pool) const;
  std::string place_of(int64_t row) const;

  std::vector<Group> groups_;
  std::shared_ptr<const RecordDecoder> decoder_;
  std::vector<int64_t> column_bytes_;
  std::vector<std::unique_ptr<Run>> runs_;
  std::vector<std::unique_ptr<Slab>> slabs_;
  int64_t rows_ = 0;
};

}  // namespace headrace::arrayrecord
