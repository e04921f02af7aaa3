#include "headrace/loader/chunk.h"

#include <algorithm>

#include "headrace/column/parted_column.h"
#include "headrace/format/viewing_cursor.h"

namespace headrace {
namespace {

/// Calls `action` with a cursor that stands at the segment's first row. It returns whether it read the rows.
template <class Action>
void with_cursor(const Segment& segment, size_t column, const Action& action) {
  // A cursor that throws is not put back, so the next chunk never meets a broken one.
  std::unique_ptr<Cursor> cursor = std::move(segment.run->cursors[column]);
  if (!cursor) {
    cursor = segment.run->block->open(column);
    if (segment.first_row > 0) cursor->skip(segment.first_row);
  }
  if (!action(*cursor) || segment.hands_over) segment.run->cursors[column] = std::move(cursor);
}

}  // namespace

double bytes_per_row(const StreamSource& source, const BlockRun& run, size_t column) {
  const double measured = source.profile.columns[column].bytes_per_row;
  if (source.dataset.schema()->fields[column].shape.layout == Layout::Fixed) return measured;
  return std::max(measured,
                  static_cast<double>(run.block->decoded_bytes(column)) / static_cast<double>(run.block_rows));
}

ArrayBuilder SegmentDecoder::start(size_t column, int64_t rows, int64_t bytes) const {
  ArrayBuilder builder(source_.dataset.schema()->fields[column], *context_.pool);
  builder.expect(rows, bytes);
  return builder;
}

Array SegmentDecoder::decode(size_t column, std::span<const Segment> segments, const Array* last_rows) const {
  if (source_.lies_end_to_end() && segments.size() > 1 && last_rows == nullptr) return join(column, segments);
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
    with_cursor(segment, column, [&](Cursor& cursor) {
      cursor.read(segment.rows, builder);
      return true;
    });
  }
  if (last_rows != nullptr) builder.append(*last_rows, 0, last_rows->length);
  return builder.finish();
}

Array SegmentDecoder::decode_to_keep(size_t column, std::span<const Segment> segments, const Array* last_rows) const {
  Array rows = decode(column, segments, last_rows);
  if (context_.sizing.keeps_cursors) return rows;
  // The rows may lie in a whole decompressed block, for which there is no room once its cursor is gone.
  return copy_of(column, {&rows, 1});
}

Array SegmentDecoder::view_to_keep(size_t column, const Segment& segment) const {
  std::optional<Array> views;
  if (source_.dataset.schema()->fields[column].shape.layout == Layout::Binary) {
    with_cursor(segment, column,
                [&](Cursor& cursor) { return (views = try_to_view(cursor, segment.rows)).has_value(); });
  }
  if (!views) return decode_to_keep(column, {&segment, 1});
  double held = 0;
  for (const Buffer& page : views->view_data) held += static_cast<double>(page.size());
  const double expected = bytes_per_row(source_, *segment.run, column) * static_cast<double>(segment.rows);
  return held <= kMostHeldByViews * expected ? *std::move(views) : copy_of(column, {&*views, 1});
}

Array SegmentDecoder::copy_of(size_t column, std::span<const Array> parts) const {
  int64_t rows = 0;
  int64_t bytes = 0;
  for (const Array& part : parts) {
    rows += part.length;
    bytes += part.byte_size(0, part.length);
  }
  ArrayBuilder builder = start(column, rows, bytes);
  for (const Array& part : parts) builder.append(part, 0, part.length);
  return builder.finish();
}

Array SegmentDecoder::join(size_t column, std::span<const Segment> segments) const {
  std::vector<Array> parts;
  for (const Segment& segment : segments) parts.push_back(decode(column, {&segment, 1}));
  std::optional<Array> joined = join_in_place(parts, *context_.pool);
  return joined ? *std::move(joined) : copy_of(column, parts);
}

}  // namespace headrace
