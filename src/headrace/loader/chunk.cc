#include "headrace/loader/chunk.h"

#include <algorithm>

namespace headrace {

double bytes_per_row(const StreamSource& source, const BlockRun& run, size_t column) {
  const double measured = source.profile.columns[column].bytes_per_row;
  if (source.dataset.schema()->fields[column].shape.layout == Layout::Fixed) return measured;
  return std::max(measured,
                  static_cast<double>(run.block->decoded_bytes(column)) / static_cast<double>(run.block_rows));
}

PartIndex index_of(const Chunk& chunk) {
  std::vector<int64_t> rows(chunk.segments.size());
  std::ranges::transform(chunk.segments, rows.begin(), &Segment::rows);
  return PartIndex(rows);
}

ArrayBuilder SegmentDecoder::start(size_t column, int64_t rows, int64_t bytes) const {
  ArrayBuilder builder(source_.dataset.schema()->fields[column], *context_.pool);
  builder.expect(rows, bytes);
  return builder;
}

Array SegmentDecoder::decode(size_t column, std::span<const Segment> segments, const Array* last_rows) const {
  int64_t rows = last_rows != nullptr ? last_rows->length : 0;
  double bytes = last_rows != nullptr ? static_cast<double>(last_rows->byte_size(0, rows)) : 0;
  for (const Segment& segment : segments) {
    rows += segment.rows;
    bytes += bytes_per_row(source_, *segment.run, column) * static_cast<double>(segment.rows);
  }
  // A little over, since growing copies everything. The estimate comes from the file, so it is not trusted far.
  bytes = std::min(bytes * 1.03, static_cast<double>(context_.sizing.budget) / 2);
  ArrayBuilder builder = start(column, rows, static_cast<int64_t>(bytes));
  for (const Segment& segment : segments) {
    // A cursor that throws is not put back, so the next chunk never meets a broken one.
    std::unique_ptr<Cursor> cursor = std::move(segment.run->cursors[column]);
    if (!cursor) {
      cursor = segment.run->block->open(column);
      if (segment.first_row > 0) cursor->skip(segment.first_row);
    }
    cursor->read(segment.rows, builder);
    if (segment.hands_over) segment.run->cursors[column] = std::move(cursor);
  }
  if (last_rows != nullptr) builder.append(*last_rows, 0, last_rows->length);
  return builder.finish();
}

Array SegmentDecoder::decode_to_keep(size_t column, std::span<const Segment> segments, const Array* last_rows) const {
  Array rows = decode(column, segments, last_rows);
  if (context_.sizing.keeps_cursors) return rows;
  // The rows may lie in a whole decompressed block, for which there is no room once its cursor is gone.
  ArrayBuilder builder = start(column, rows.length, rows.byte_size(0, rows.length));
  builder.append(rows, 0, rows.length);
  return builder.finish();
}

}  // namespace headrace
