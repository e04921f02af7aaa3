#include "headrace/format/tokens/stored_rows.h"

#include <algorithm>

#include "headrace/base/error.h"

namespace headrace::tokens {
namespace {

/// Row `r` starts at `bounds[r]` or, without bounds, `r × row_bytes` into the range.
struct Rows {
  ByteRange range;
  int64_t row_bytes = 0;
  std::vector<int64_t> bounds;

  int64_t start_of(int64_t row) const { return bounds.empty() ? range.offset + row * row_bytes : bounds[row]; }
};

class RowCursor final : public Cursor {
 public:
  RowCursor(const Rows& rows, ByteSource& source, BufferPool& pool) : rows_(rows), source_(source), pool_(pool) {}

  void skip(int64_t rows) override { row_ += rows; }

  void read(int64_t rows, ArrayBuilder& into) override {
    const int64_t first = std::exchange(row_, row_ + rows);
    const ByteRange range{rows_.start_of(first), rows_.start_of(row_) - rows_.start_of(first)};
    const Buffer stored = range.size > 0 ? source_.read(range) : pool_.allocate(0);
    const Shape shape = into.field().shape;
    ArrayBuilder& numbers = shape.layout == Layout::Fixed ? into : into.child(0);
    const Shape number = numbers.field().shape;
    const int64_t count = range.size / number.width;
    if (shape.layout == Layout::List) {
      if (count > INT32_MAX) fail(ErrorKind::Unsupported, "one batch cannot hold ", count, " tokens");
      starts_.resize(rows + 1);
      std::ranges::transform(std::span(rows_.bounds).subspan(first, rows + 1), starts_.begin(), [&](int64_t bound) {
        return (bound - range.offset) >> std::countr_zero<uint32_t>(number.width);
      });
    }
    if (into.would_share(rows) && is_aligned(stored.data(), number.width)) {
      into.share(wrap({.shape = number, .length = count, .values = stored}, shape.layout, shape.width, rows), 0, rows);
      return;
    }
    if (shape.layout == Layout::List) into.extend_lists(std::span(starts_).first(rows));
    if (shape.layout == Layout::FixedList) into.extend_struct(rows);
    copy_bytes(numbers.extend_fixed(count), stored.data(), range.size);
  }

 private:
  Array wrap(Array numbers, Layout layout, int32_t width, int64_t rows) const {
    if (layout == Layout::Fixed) return numbers;
    Array lists{.shape = {layout, width}, .length = rows, .children = {std::move(numbers)}};
    if (layout == Layout::List) {
      lists.shape.width = sizeof(uint32_t);
      lists.offsets = pool_.copy({reinterpret_cast<const uint8_t*>(starts_.data()), starts_.size() * sizeof(uint32_t)});
    }
    return lists;
  }

  const Rows& rows_;
  ByteSource& source_;
  BufferPool& pool_;
  int64_t row_ = 0;
  std::vector<uint32_t> starts_;
};

class RowBlock final : public Block {
 public:
  explicit RowBlock(Rows rows) : rows_(std::move(rows)) {}

  std::vector<ByteRange> ranges() const override {
    if (rows_.range.size == 0) return {};
    return {rows_.range};
  }

  int64_t decoded_bytes(size_t /*column*/) const override { return rows_.range.size + 4 * std::ssize(rows_.bounds); }

  std::unique_ptr<Cursor> open(size_t /*column*/, ByteSource& source, BufferPool& pool) const override {
    return std::make_unique<RowCursor>(rows_, source, pool);
  }

 private:
  Rows rows_;
};

}  // namespace

std::shared_ptr<const Block> block_of_equal_rows(ByteRange range, int64_t row_bytes) {
  return std::make_shared<const RowBlock>(Rows{.range = range, .row_bytes = row_bytes});
}

std::shared_ptr<const Block> block_of_lists(std::vector<int64_t> bounds) {
  const ByteRange range{bounds.front(), bounds.back() - bounds.front()};
  return std::make_shared<const RowBlock>(Rows{.range = range, .bounds = std::move(bounds)});
}

std::shared_ptr<const Block> block_of_no_column() { return block_of_equal_rows({}, 0); }

ShardDescription describe_numbers(std::string_view variant, int64_t bytes, size_t columns) {
  const ColumnStorage storage{
      .stored_bytes = bytes, .uncompressed_bytes = bytes, .codecs = {"none"}, .encodings = {"PLAIN"}};
  return {.variant = std::string(variant), .columns = std::vector(columns, storage)};
}

}  // namespace headrace::tokens
