#include "headrace/loader/chunk.h"

#include <algorithm>

namespace headrace {

double bytes_per_row(const StreamSource& source, const BlockRun& run, size_t column) {
  const double measured = source.profile.columns[column].bytes_per_row;
  if (source.dataset.schema()->fields[column].shape.layout == Layout::Fixed) return measured;
  return std::max(measured,
                  static_cast<double>(run.block->decoded_bytes(column)) / static_cast<double>(run.block_rows));
}

void ChunkDecoding::run(size_t task) {
  const ScopedTimer timer(context_.counters->decode);
  const std::vector<size_t>& ends = context_.sizing.chunks[chunk_.stream].group_ends;
  for (size_t column = task == 0 ? 0 : ends[task - 1]; column < ends[task]; ++column) {
    (*arrays_)[column] = decode(column);
  }
}

Array ChunkDecoding::decode(size_t column) {
  ArrayBuilder builder(source_.dataset.schema()->fields[column], *context_.pool);
  const int64_t bytes = variable_bytes(column);
  if (chunk_.shuffled) {
    const Chunk::Shuffled& shuffled = *chunk_.shuffled;
    builder.expect(shuffled.window.places.count, bytes);
    read(column, builder);
    const Array in_file_order = builder.finish();

    const ScopedTimer timer(context_.counters->shuffle);
    std::call_once(is_permuted_, [&] { permutation_ = shuffled.window.permute(); });
    builder.expect(chunk_.rows, bytes);
    builder.gather(in_file_order, std::span(permutation_).subspan(shuffled.skipped_rows, chunk_.rows));
  } else {
    builder.expect(chunk_.rows, bytes);
    read(column, builder);
    if (!context_.sizing.keeps_cursors) {
      // The rows may lie in a whole decompressed block, for which there is no room once its cursor is gone.
      const Array shared = builder.finish();
      builder.expect(chunk_.rows, bytes);
      builder.append(shared, 0, chunk_.rows);
    }
  }
  return builder.finish();
}

int64_t ChunkDecoding::variable_bytes(size_t column) const {
  if (source_.dataset.schema()->fields[column].shape.layout == Layout::Fixed) return 0;
  double bytes = 0;
  for (const Segment& segment : chunk_.segments) {
    bytes += bytes_per_row(source_, *segment.run, column) * static_cast<double>(segment.rows);
  }
  // A little over, since growing copies everything. The estimate comes from the file, so it is not trusted far.
  return static_cast<int64_t>(std::min(bytes * 1.03, static_cast<double>(context_.sizing.budget) / 2));
}

void ChunkDecoding::read(size_t column, ArrayBuilder& into) const {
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
