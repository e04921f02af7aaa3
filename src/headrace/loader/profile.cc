#include "headrace/loader/profile.h"

#include <algorithm>

#include "headrace/column/type_sizes.h"
#include "headrace/dataset/shard_reader.h"

namespace headrace {
namespace {

bool holds_list(const Field& field) {
  return field.shape.layout == Layout::List || field.shape.layout == Layout::FixedList ||
         std::ranges::any_of(field.children, holds_list);
}

// A much shorter one has smaller blocks and pages than the rest will.
ShardExtent first_ordinary_shard(const Dataset& dataset) {
  const std::vector<ShardExtent> shards = dataset.shards();
  const int64_t least_rows = dataset.rows() / std::ssize(shards) / 2;
  return *std::ranges::find_if(shards, [&](const ShardExtent& shard) { return shard.rows >= least_rows; });
}

void measure_first_block(const Dataset& dataset, const std::optional<CacheSettings>& cache, Profile& profile) {
  const ShardExtent shard = first_ordinary_shard(dataset);
  BufferPool pool;
  IoCounters counters;
  const auto session = dataset.storage().start_reading({.pool = &pool, .counters = &counters, .cache = cache});
  ShardReader reader(dataset, shard.file, *session, pool);
  size_t index = 0;
  std::optional<BlockExtent> block = reader.block(0);
  while (block && block->first_row + block->rows <= shard.first_row) block = reader.block(++index);
  profile.file = dataset.file(shard.file).path;
  profile.block_rows = block ? block->rows : 1;
  profile.columns = reader.measure(index);
}

}  // namespace

Profile Profile::measure(const Dataset& dataset, const std::optional<CacheSettings>& cache) {
  Profile profile;
  profile.columns.resize(dataset.schema()->fields.size());
  if (dataset.rows() > 0) measure_first_block(dataset, cache, profile);
  double row_bytes = 0;
  for (size_t i = 0; i < profile.columns.size(); ++i) {
    ColumnCost& cost = profile.columns[i];
    // A null of a fixed size takes room that its file does not show. The margin is for booleans.
    const auto least = static_cast<double>(least_bytes(dataset.schema()->fields[i]));
    if (least > 16 * std::max(cost.bytes_per_row, 8.0)) cost.bytes_per_row = least;
    row_bytes += cost.bytes_per_row;
    profile.cursor_bytes += cost.cursor_bytes;
    profile.heaviest.bytes_per_row = std::max(profile.heaviest.bytes_per_row, cost.bytes_per_row);
    profile.heaviest.cursor_bytes = std::max(profile.heaviest.cursor_bytes, cost.cursor_bytes);
    profile.decodes_columns_together |= cost.is_decoded_with_others;
    if (holds_list(dataset.schema()->fields[i])) profile.list_bytes += cost.bytes_per_row;
  }
  profile.row_bytes = std::max(row_bytes, 1.0);
  return profile;
}

}  // namespace headrace
