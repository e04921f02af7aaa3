// Random access. The rows are read once each, in the order of the files, and then gathered into the order asked for.
#include <algorithm>

#include "headrace/base/error.h"
#include "headrace/dataset/catalog.h"
#include "headrace/dataset/scoped_session.h"
#include "headrace/dataset/shard_reader.h"
#include "headrace/io/mapped_file.h"

namespace headrace {
namespace {

constexpr int64_t kBlockMemoryLimit = 16 * kMiB;

/// Ascending and distinct.
using Rows = std::span<const int64_t>;

// Removes the rows below `end` from the front, and returns them.
Rows take_below(Rows& rows, int64_t end) {
  const Rows taken(rows.begin(), std::ranges::lower_bound(rows, end));
  rows = rows.subspan(taken.size());
  return taken;
}

// The cursor stands at `position`.
void read_column(Cursor& cursor, int64_t position, Rows rows, ArrayBuilder& into) {
  while (!rows.empty()) {
    int64_t run = 1;
    while (run < std::ssize(rows) && rows[run] == rows[0] + run) ++run;
    if (rows[0] > position) cursor.skip(rows[0] - position);
    cursor.read(run, into);
    position = rows[0] + run;
    rows = rows.subspan(run);
  }
}

// The file starts at `first_row`, and holds all the rows.
void read_file(ShardReader& reader, int64_t first_row, Rows rows, std::span<ArrayBuilder> into, const Poll& poll) {
  for (size_t index = 0; !rows.empty(); ++index) {
    const std::optional<BlockExtent> extent = reader.block(index);
    if (!extent) fail(ErrorKind::Internal, "a row lies past its file's last block");
    const int64_t start = first_row + extent->first_row;
    const Rows in_block = take_below(rows, start + extent->rows);
    if (in_block.empty()) continue;
    if (poll) poll();
    const auto block = reader.fetch(index, kBlockMemoryLimit);
    // The builders expect no length, so they copy.
    io::read_in_place([&] {
      for (size_t column = 0; column < into.size(); ++column) {
        read_column(*block->open(column), start, in_block, into[column]);
      }
    });
  }
}

// Where each of `wanted` is among `rows`.
std::vector<uint32_t> places_among(Rows rows, std::span<const int64_t> wanted) {
  if (rows.size() > UINT32_MAX) fail(ErrorKind::Usage, "one batch cannot hold ", rows.size(), " rows");
  std::vector<uint32_t> places(wanted.size());
  std::ranges::transform(wanted, places.begin(), [&](int64_t row) {
    return static_cast<uint32_t>(std::ranges::lower_bound(rows, row) - rows.begin());
  });
  return places;
}

}  // namespace

Batch Dataset::take(std::span<const int64_t> indices, const Poll& poll) const {
  std::vector<int64_t> wanted(indices.size());
  std::ranges::transform(indices, wanted.begin(), [&](int64_t index) {
    if (index < 0 || index >= rows()) fail(ErrorKind::Usage, "row ", index, " does not lie within ", rows_, " rows");
    return first_row_ + index;
  });
  std::vector<int64_t> sorted = wanted;
  std::ranges::sort(sorted);
  sorted.erase(std::ranges::unique(sorted).begin(), sorted.end());

  ScopedSession session(storage(), IoMode::Auto, cache());
  std::vector<ArrayBuilder> builders;
  builders.reserve(columns_.size());
  for (const Field& field : schema_->fields) builders.emplace_back(field, session.pool());
  for (Rows left = sorted; !left.empty();) {
    const auto file = std::ranges::upper_bound(catalog_->files, left[0], {}, &CatalogFile::first_row) - 1;
    ShardReader reader(*this, file - catalog_->files.begin(), session.session(), session.pool());
    read_file(reader, file->first_row, take_below(left, file->first_row + file->rows), builders, poll);
  }

  const std::vector<uint32_t> places = sorted == wanted ? std::vector<uint32_t>() : places_among(sorted, wanted);
  std::vector<Array> arrays;
  arrays.reserve(builders.size());
  for (ArrayBuilder& builder : builders) {
    if (!places.empty()) builder.gather(builder.finish(), places);
    arrays.push_back(builder.finish());
  }
  return {.schema = schema_,
          .arrays = std::make_shared<const std::vector<Array>>(std::move(arrays)),
          .first_row = 0,
          .rows = std::ssize(indices),
          .real_rows = std::ssize(indices)};
}

}  // namespace headrace
