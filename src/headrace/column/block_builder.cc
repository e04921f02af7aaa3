#include "headrace/column/block_builder.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "headrace/base/error.h"
#include "headrace/column/inner_range.h"
#include "headrace/column/type_sizes.h"

namespace headrace {
namespace {

// Encoded rows can be far larger once expanded, so only a few are expanded at a time.
constexpr int64_t kRowsExpandedAtOnce = 256;
// Whatever their width, so that it does not move the end of a block.
constexpr int64_t kOffsetBytes = 4;

// Unlike Array::byte_size, the weights of two ranges add up to that of both.
int64_t weigh(const Array& array, int64_t start, int64_t count) {
  if (count == 0) return 0;
  switch (array.shape.layout) {
    case Layout::Fixed: return count * array.shape.width;
    case Layout::Binary: return count * kOffsetBytes + inner_range(array, start, count).size;
    case Layout::List:
    case Layout::FixedList:
    case Layout::Struct:
    case Layout::SparseUnion: {
      const ByteRange inner = inner_range(array, start, count);
      int64_t total = array.shape.layout == Layout::List ? count * kOffsetBytes : 0;
      for (const Array& child : array.children) total += weigh(child, inner.offset, inner.size);
      return total;
    }
    default: return count;
  }
}

bool has_encodings(const Array& array) {
  return array.shape.is_encoding() || std::ranges::any_of(array.children, has_encodings);
}

void drop_front(Array& rows, int64_t count) {
  rows.offset += count;
  rows.length -= count;
  if (rows.length == 0) rows = {};
}

void check_column(const Field& expected, const Field& given, const Array& values, const Array& rows) {
  Field common = expected;
  if (!unify(common, without_encodings(given))) {
    throw Error(ErrorKind::Usage,
                concat("column '", expected.name, "' is ", describe_type(without_encodings(given)),
                       ", but the output's schema has ", describe_type(expected)),
                "cast the column before writing it");
  }
  if (!expected.nullable && values.count_nulls(rows.offset, rows.length) > 0) {
    throw Error(ErrorKind::Usage, concat("column '", expected.name, "' holds nulls, but is not nullable"),
                "fill the nulls, or give a schema in which the column is nullable");
  }
}

}  // namespace

int64_t least_row_bytes(const Field& field) {
  switch (field.shape.layout) {
    case Layout::Fixed: return field.shape.width;
    case Layout::Binary:
    case Layout::List: return kOffsetBytes;
    case Layout::FixedList: return field.shape.width * least_row_bytes(field.children[0]);
    case Layout::Struct:
    case Layout::SparseUnion: {
      int64_t total = 0;
      for (const Field& child : field.children) total += least_row_bytes(child);
      return total;
    }
    default: return 1;
  }
}

BlockBuilder::BlockBuilder(Schema schema, Limits limits) : limits_(limits) {
  if (std::min({limits.rows, limits.bytes, limits.shard_rows}) < 1) fail(ErrorKind::Usage, "a block cannot be empty");
  for (Field& field : schema.fields) field = without_encodings(field);
  check_type_sizes(schema.fields);
  schema_ = std::make_shared<const Schema>(std::move(schema));
  for (const Field& field : schema_->fields) columns_.emplace_back(field, pool_);
}

void BlockBuilder::add(const Field& type, Array rows, bool may_borrow) {
  if (type.children.size() != columns_.size()) fail(ErrorKind::Usage, "the rows have other columns than the schema");
  for (size_t i = 0; i < columns_.size(); ++i) {
    check_column(schema_->fields[i], type.children[i], rows.children[i], rows);
  }
  if (rows.length == 0) return;
  may_borrow_ = may_borrow;
  Array& waiting = has_encodings(rows) ? encoded_ : plain_;
  waiting = std::move(rows);
}

bool BlockBuilder::find_rows() {
  if (plain_.length == 0 && encoded_.length > 0) {
    plain_.shape = encoded_.shape;
    plain_.length = std::min(encoded_.length, kRowsExpandedAtOnce);
    for (size_t i = 0; i < columns_.size(); ++i) {
      ArrayBuilder column(schema_->fields[i], pool_);
      column.append(encoded_.children[i], encoded_.offset, plain_.length);
      plain_.children.push_back(column.finish());
    }
    drop_front(encoded_, plain_.length);
  }
  return plain_.length > 0;
}

std::optional<Batch> BlockBuilder::next() {
  const int64_t wanted = std::min(limits_.rows, limits_.shard_rows - earlier_rows_ % limits_.shard_rows);
  while (find_rows()) {
    const auto counts = std::views::iota(int64_t{1}, std::min(plain_.length, wanted - block_rows_) + 1);
    const auto fits = [this](int64_t count) { return block_bytes_ + weigh(plain_, 0, count) <= limits_.bytes; };
    const bool all_fit = fits(counts.back());
    const int64_t fitting =
        all_fit ? counts.back() : static_cast<int64_t>(std::ranges::partition_point(counts, fits) - counts.begin());
    const int64_t count = block_rows_ == 0 ? std::max<int64_t>(fitting, 1) : fitting;
    const bool is_full = !all_fit || block_rows_ + count == wanted;
    take_rows(count, is_full && block_rows_ == 0);
    if (is_full) return flush();
  }
  return std::nullopt;
}

void BlockBuilder::take_rows(int64_t count, bool is_whole_block) {
  for (size_t i = 0; i < columns_.size(); ++i) {
    if (block_rows_ == 0) columns_[i].expect(count, weigh(plain_.children[i], plain_.offset, count));
    if (is_whole_block && may_borrow_) {
      columns_[i].share(plain_.children[i], plain_.offset, count);
    } else {
      columns_[i].append(plain_.children[i], plain_.offset, count);
    }
  }
  block_rows_ += count;
  block_bytes_ += weigh(plain_, 0, count);
  drop_front(plain_, count);
}

std::optional<Batch> BlockBuilder::flush() {
  const int64_t rows = std::exchange(block_rows_, 0);
  if (rows == 0) return std::nullopt;
  block_bytes_ = 0;
  earlier_rows_ += rows;
  const auto arrays = std::make_shared<std::vector<Array>>();
  arrays->reserve(columns_.size());
  for (ArrayBuilder& column : columns_) arrays->push_back(column.finish());
  return Batch{.schema = schema_, .arrays = arrays, .first_row = 0, .rows = rows, .real_rows = rows};
}

}  // namespace headrace
