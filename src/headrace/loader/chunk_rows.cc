#include "headrace/loader/chunk_rows.h"

#include <algorithm>
#include <utility>

#include "headrace/column/parted_column.h"

namespace headrace {
namespace {

class DecodedRows final : public ChunkRows {
 public:
  explicit DecodedRows(std::shared_ptr<const std::vector<Array>> arrays) : arrays_(std::move(arrays)) {}

  void append(size_t column, Rows rows, ArrayBuilder& into) const override {
    const Array& array = (*arrays_)[column];
    // A stream may have the null type for a column that others give a real one.
    if (array.shape.layout == Layout::Null) {
      into.append_nulls(rows.count);
    } else {
      into.share(array, rows.first, rows.count);
    }
  }

  int64_t byte_size(size_t column, Rows rows) const override {
    return (*arrays_)[column].byte_size(rows.first, rows.count);
  }

 private:
  std::shared_ptr<const std::vector<Array>> arrays_;
};

class ChunkDecoding final : public Work {
 public:
  ChunkDecoding(const LoaderContext& context, Chunk chunk, std::shared_ptr<std::vector<Array>> arrays)
      : context_(context), chunk_(std::move(chunk)), arrays_(std::move(arrays)) {}

  size_t count_tasks() const override { return context_.sizing.chunks[chunk_.stream].tasks.size(); }

  void run(size_t task) override {
    const ScopedTimer timer(context_.counters->decode);
    const SegmentDecoder decoder(context_, chunk_.stream);
    const DecodeTask& share = context_.sizing.chunks[chunk_.stream].tasks[task];
    for (size_t column = share.first_column; column < share.end_column; ++column) {
      const Array* last_rows = chunk_.last_rows ? &(*chunk_.last_rows)[column] : nullptr;
      (*arrays_)[column] = decoder.decode_to_keep(column, chunk_.segments, last_rows);
    }
  }

 private:
  const LoaderContext& context_;
  Chunk chunk_;
  std::shared_ptr<std::vector<Array>> arrays_;
};

class PickedRows final : public ChunkRows {
 public:
  PickedRows(const StreamSource& source, Chunk chunk)
      : source_(source),
        index_(PartIndex::of(chunk.segments, &Segment::rows)),
        segments_(std::move(chunk.segments)),
        shuffled_(chunk.shuffled.value_or(Chunk::Shuffled())) {}

  size_t count_blocks() const { return segments_.size(); }
  void bring_in(size_t block) const { segments_[block].run->block->open(0); }
  void permute() { order_ = shuffled_.window.permute(); }

  void append(size_t column, Rows rows, ArrayBuilder& into) const override {
    for (const uint32_t place : std::span(order_).subspan(shuffled_.skipped_rows + rows.first, rows.count)) {
      const auto [index, row] = index_.find(place);
      const std::unique_ptr<Cursor> cursor = segments_[index].run->block->open(column);
      cursor->skip(segments_[index].first_row + row);
      cursor->read(1, into);
    }
  }

  int64_t byte_size(size_t column, Rows rows) const override {
    // A little over, since growing copies everything.
    return static_cast<int64_t>(bytes_per_row(source_, *segments_[0].run, column) * 1.1 *
                                static_cast<double>(rows.count));
  }

 private:
  const StreamSource& source_;
  PartIndex index_;
  std::vector<Segment> segments_;
  Chunk::Shuffled shuffled_;
  std::vector<uint32_t> order_;
};

class BlockLoading final : public Work {
 public:
  BlockLoading(const LoaderContext& context, std::shared_ptr<PickedRows> rows)
      : context_(context), rows_(std::move(rows)) {}

  size_t count_tasks() const override {
    return std::min<size_t>(rows_->count_blocks(), size_t{4} * context_.sizing.threads);
  }

  void run(size_t task) override {
    const ScopedTimer timer(context_.counters->decode);
    if (task == 0) rows_->permute();
    for (size_t block = task; block < rows_->count_blocks(); block += count_tasks()) rows_->bring_in(block);
  }

 private:
  const LoaderContext& context_;
  std::shared_ptr<PickedRows> rows_;
};

}  // namespace

std::shared_ptr<const ChunkRows> decoded_rows(std::shared_ptr<const std::vector<Array>> arrays) {
  return std::make_shared<DecodedRows>(std::move(arrays));
}

ChunkWork decode_in_order(const LoaderContext& context, Chunk chunk) {
  const auto arrays = std::make_shared<std::vector<Array>>(context.source(chunk.stream).profile.columns.size());
  return {std::make_unique<ChunkDecoding>(context, std::move(chunk), arrays), decoded_rows(arrays), arrays};
}

ChunkWork pick_from_blocks(const LoaderContext& context, Chunk chunk) {
  const StreamSource& source = context.source(chunk.stream);
  const auto rows = std::make_shared<PickedRows>(source, std::move(chunk));
  return {std::make_unique<BlockLoading>(context, rows), rows, nullptr};
}

}  // namespace headrace
