#include "headrace/job/row_generator.h"

#include <algorithm>
#include <array>
#include <limits>
#include <string_view>
#include <utility>

#include "headrace/base/error.h"
#include "headrace/base/random.h"
#include "headrace/column/integer_types.h"

namespace headrace {
namespace {

static_assert(ValueStream::kMargin <= BufferPool::kSlack && ValueStream::kMargin % BufferPool::kAlignment == 0);

// Columns take these in turn. The cycles' lengths are coprime, so every pairing occurs.
constexpr std::array kSkewedDistributions = {Distribution::Count, Distribution::Measurement, Distribution::Category};
constexpr std::array kRangeBits = {4, 8, 12, 16, 20};

bool is_list(const Field& field) { return field.shape.layout == Layout::FixedList; }
int64_t values_in_row(const Field& field) { return is_list(field) ? field.shape.width : 1; }

ValueStream column_stream(const Field& column, size_t position, uint64_t seed, bool skewed) {
  const Field& number = is_list(column) ? column.children.front() : column;
  const bool is_float = number.format == "e" || number.format == "f" || number.format == "g";
  if (!is_float && !is_integer(number)) {
    fail(ErrorKind::Unsupported, "column '", column.name, "': cannot generate ", describe_type(column));
  }
  Distribution distribution = kSkewedDistributions[position % kSkewedDistributions.size()];
  if (distribution == Distribution::Measurement && !is_float) distribution = Distribution::Count;
  return {.key = Random{seed, position}.next(),
          .distribution = skewed ? distribution : Distribution::RandomBits,
          .is_float = is_float,
          .width = number.shape.width,
          .range_bits = kRangeBits[position % kRangeBits.size()]};
}

Array generate_numbers(const ValueStream& stream, int64_t first, int64_t count, BufferPool& pool) {
  const int64_t size = count * stream.width;
  const Buffer values = pool.allocate(ValueStream::kMargin + size).slice(ValueStream::kMargin, size);
  stream.generate(first, count, values.data());
  return {.shape = {Layout::Fixed, stream.width}, .length = count, .values = values};
}

}  // namespace

RowGenerator::RowGenerator(Schema schema, uint64_t seed, bool skewed)
    : schema_(std::make_shared<const Schema>(std::move(schema))) {
  for (const Field& field : schema_->fields) streams_.push_back(column_stream(field, streams_.size(), seed, skewed));
}

Batch RowGenerator::generate(int64_t first_row, int64_t rows) {
  auto arrays = std::make_shared<std::vector<Array>>();
  arrays->reserve(streams_.size());
  for (const Field& field : schema_->fields) {
    const int64_t size = values_in_row(field);
    // A column's bytes are numbered in an int64_t, with room to spare for the margins.
    const int64_t most_rows = std::numeric_limits<int64_t>::max() / 16 / std::max<int64_t>(size, 1);
    if (!ByteRange{first_row, rows}.fits(most_rows)) {
      fail(ErrorKind::Usage, "cannot generate ", rows, " rows from row ", first_row);
    }
    Array numbers = generate_numbers(streams_[arrays->size()], first_row * size, rows * size, pool_);
    arrays->push_back(is_list(field) ? Array{.shape = field.shape, .length = rows, .children = {std::move(numbers)}}
                                     : std::move(numbers));
  }
  return {.schema = schema_, .arrays = std::move(arrays), .first_row = 0, .rows = rows, .real_rows = rows};
}

}  // namespace headrace
