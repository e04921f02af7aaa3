#include "headrace/loader/chunk.h"

#include <algorithm>

namespace headrace {

double bytes_per_row(const LoaderContext& context, const BlockRun& run, size_t column) {
  const double measured = context.profile.columns[column].bytes_per_row;
  if (context.dataset.schema()->fields[column].shape.layout == Layout::Fixed) return measured;
  return std::max(measured,
                  static_cast<double>(run.block->decoded_bytes(column)) / static_cast<double>(run.block_rows));
}

Array ChunkColumns::decode(size_t column) {
  ArrayBuilder builder(context_.dataset.schema()->fields[column], *context_.pool);
  const int64_t bytes = variable_bytes(column);
  if (chunk_.shuffled) {
    const Chunk::Shuffled& shuffled = *chunk_.shuffled;
    builder.expect(shuffled.window.rows, bytes);
    read(column, builder);
    const Array in_file_order = builder.finish();

    const ScopedTimer timer(context_.counters->shuffle);
    std::call_once(is_permuted_, [&] { permutation_ = shuffled.order.permute(shuffled.window); });
    builder.expect(chunk_.real_rows + chunk_.padding_rows, bytes);
    builder.gather(in_file_order, std::span(permutation_).subspan(shuffled.skipped_rows, chunk_.real_rows));
  } else {
    builder.expect(chunk_.real_rows + chunk_.padding_rows, bytes);
    read(column, builder);
  }
  if (chunk_.padding_rows > 0) builder.append_empty(chunk_.padding_rows);
  return builder.finish();
}

int64_t ChunkColumns::variable_bytes(size_t column) const {
  if (context_.dataset.schema()->fields[column].shape.layout == Layout::Fixed) return 0;
  double bytes = 0;
  for (const Segment& segment : chunk_.segments) {
    bytes += bytes_per_row(context_, *segment.run, column) * static_cast<double>(segment.rows);
  }
  // A little over, since growing copies everything. The estimate comes from the file, so it is not trusted far.
  return static_cast<int64_t>(std::min(bytes * 1.03, static_cast<double>(context_.sizing.budget) / 2));
}

void ChunkColumns::read(size_t column, ArrayBuilder& into) const {
  for (const Segment& segment : chunk_.segments) {
    // A cursor that throws is not put back, so the next chunk never meets a broken one.
    std::unique_ptr<Cursor> cursor = std::move(segment.run->cursors[column]);
    if (!cursor) {
      cursor = segment.run->block->open(column);
      if (segment.first_row > 0) cursor->skip(segment.first_row);
    }
    cursor->read(segment.rows, into);
    if (segment.hands_over) segment.run->cursors[column] = std::move(cursor);
  }
}

}  // namespace headrace
