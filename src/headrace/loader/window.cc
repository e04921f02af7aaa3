#include "headrace/loader/window.h"

#include <algorithm>
#include <atomic>
#include <mutex>
#include <utility>

#include "headrace/base/error.h"
#include "headrace/column/parted_column.h"

namespace headrace {
namespace {

class WindowRows final : public ChunkRows {
 public:
  WindowRows(const ChunkSizing& sizing, const Chunk& chunk)
      : shuffled_(chunk.shuffled.value_or(Chunk::Shuffled())),
        parts_(chunk.segments.size()),
        index_(PartIndex::of(chunk.segments, &Segment::rows)) {
    size_t arrays = sizing.is_wide.size();
    for (const bool is_wide : sizing.is_wide) {
      first_parts_.push_back(is_wide ? std::exchange(arrays, arrays + parts_) : 0);
    }
    arrays_->resize(arrays);
  }

  /// One for each column, empty if that is wide, and then the parts of the wide ones.
  const std::shared_ptr<std::vector<Array>>& arrays() const { return arrays_; }
  Array& part(size_t column, size_t segment) const { return (*arrays_)[first_parts_[column] + segment]; }
  void permute() { order_ = shuffled_.window.permute(); }
  std::span<const uint32_t> places(Rows rows) const {
    return std::span(order_).subspan(shuffled_.skipped_rows + rows.first, rows.count);
  }

  void append(size_t column, Rows rows, ArrayBuilder& into) const override {
    if (is_wide(column)) {
      parted(column).gather(places(rows), into);
    } else {
      narrow_->append(column, rows, into);
    }
  }

  int64_t byte_size(size_t column, Rows rows) const override {
    return is_wide(column) ? parted(column).byte_size(places(rows)) : narrow_->byte_size(column, rows);
  }

 private:
  bool is_wide(size_t column) const { return first_parts_[column] > 0; }
  PartedColumn parted(size_t column) const { return {{&part(column, 0), parts_}, index_}; }

  Chunk::Shuffled shuffled_;
  size_t parts_;
  PartIndex index_;
  std::vector<size_t> first_parts_;
  std::shared_ptr<std::vector<Array>> arrays_ = std::make_shared<std::vector<Array>>();
  std::shared_ptr<const ChunkRows> narrow_ = decoded_rows(arrays_);
  std::vector<uint32_t> order_;
};

class WindowDecoding final : public Work {
 public:
  WindowDecoding(const LoaderContext& context, Chunk chunk, std::shared_ptr<WindowRows> rows)
      : context_(context),
        sizing_(context.sizing.chunks[chunk.stream]),
        decoder_(context, chunk.stream),
        chunk_(std::move(chunk)),
        rows_(std::move(rows)) {}

  size_t count_tasks() const override { return sizing_.tasks.size(); }

  void run(size_t task) override {
    const ScopedTimer timer(context_.counters->decode);
    if (context_.source(chunk_.stream).profile.decodes_columns_together) load_blocks();
    const DecodeTask& share = sizing_.tasks[task];
    for (size_t column = share.first_column; column < share.end_column; ++column) {
      if (sizing_.is_wide[column]) {
        decode_parts(column, share);
      } else if (share.stripe == 0) {
        (*rows_->arrays())[column] = decode_permuted(column);
      }
    }
    if (task == 0) permute();
  }

 private:
  void permute() {
    std::call_once(is_permuted_, [this] { rows_->permute(); });
  }

  // The tasks share the blocks out, where they would otherwise all wait for one after another.
  void load_blocks() {
    for (size_t index = next_to_load_++; index < chunk_.segments.size(); index = next_to_load_++) {
      try {
        chunk_.segments[index].run->block->open(0);
      } catch (const Error&) {
        // It comes again when its turn does.
        return;
      }
    }
  }

  void decode_parts(size_t column, const DecodeTask& share) const {
    for (size_t index = 0; index < chunk_.segments.size(); ++index) {
      const Segment& segment = chunk_.segments[index];
      if (segment.run->number % share.stripes != share.stripe) continue;
      rows_->part(column, index) =
          sizing_.views_pages ? decoder_.view_to_keep(column, segment) : decoder_.decode_to_keep(column, {&segment, 1});
    }
  }

  Array decode_permuted(size_t column) {
    const Array in_file_order = decoder_.decode(column, chunk_.segments);
    const ScopedTimer timer(context_.counters->shuffle);
    permute();
    ArrayBuilder builder = decoder_.start(column, chunk_.rows, in_file_order.byte_size(0, in_file_order.length));
    builder.gather(in_file_order, rows_->places({0, chunk_.rows}));
    return builder.finish();
  }

  const LoaderContext& context_;
  const ChunkSizing& sizing_;
  SegmentDecoder decoder_;
  Chunk chunk_;
  std::shared_ptr<WindowRows> rows_;
  std::once_flag is_permuted_;
  std::atomic<size_t> next_to_load_ = 0;
};

}  // namespace

ChunkWork decode_window(const LoaderContext& context, Chunk chunk) {
  const auto rows = std::make_shared<WindowRows>(context.sizing.chunks[chunk.stream], chunk);
  return {std::make_unique<WindowDecoding>(context, std::move(chunk), rows), rows, rows->arrays()};
}

}  // namespace headrace
