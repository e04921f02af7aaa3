#include "headrace/loader/chunk_rows.h"

#include <algorithm>
#include <utility>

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

class PickedRows final : public ChunkRows {
 public:
  PickedRows(const StreamSource& source, Chunk chunk)
      : source_(source), segments_(std::move(chunk.segments)), shuffled_(chunk.shuffled.value_or(Chunk::Shuffled())) {
    for (const Segment& segment : segments_) starts_.push_back(starts_.back() + segment.rows);
  }

  size_t count_blocks() const { return segments_.size(); }
  void bring_in(size_t block) const { segments_[block].run->block->open(0); }
  void permute() { order_ = shuffled_.window.permute(); }

  void append(size_t column, Rows rows, ArrayBuilder& into) const override {
    for (const uint32_t place : std::span(order_).subspan(shuffled_.skipped_rows + rows.first, rows.count)) {
      const size_t index = std::ranges::upper_bound(starts_, place) - starts_.begin() - 1;
      const std::unique_ptr<Cursor> cursor = segments_[index].run->block->open(column);
      cursor->skip(segments_[index].first_row + place - starts_[index]);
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
  std::vector<Segment> segments_;
  Chunk::Shuffled shuffled_;
  std::vector<int64_t> starts_{0};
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

PickedWindow pick_from_blocks(const LoaderContext& context, Chunk chunk) {
  const StreamSource& source = context.source(chunk.stream);
  const auto rows = std::make_shared<PickedRows>(source, std::move(chunk));
  return {std::make_unique<BlockLoading>(context, rows), rows};
}

}  // namespace headrace
