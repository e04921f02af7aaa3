#include <algorithm>

#include "headrace/column/builder.h"
#include "headrace/loader/scan/row_groups.h"

namespace headrace {
namespace {

// Below this it is faster to copy the parts together and gather from them than to append each row.
constexpr int64_t kLeastAppendedBytes = 256;
// From here up it is faster to fetch each value from its part than to gather them in the cache and copy them again.
constexpr int64_t kLeastScatteredBytes = 24;
// From here up, a shuffled copy of the window would cost more than finding each row when its batch is made.
constexpr int64_t kLeastUncopiedBytes = 8 * kKiB;

int64_t mean_row_bytes(const RowWindow& window, std::span<const uint32_t> columns) {
  int64_t bytes = 0;
  for (const auto& part : window.parts) {
    if (part->rows.rows == 0) continue;
    for (const uint32_t column : columns) bytes += part->rows.column(column).byte_size(0, part->rows.rows);
  }
  return ceil_div(bytes, std::ssize(window.order));
}

bool stays_uncopied(const RowWindow& window, int64_t row_bytes) {
  const auto has_views = [](const auto& part) { return part->viewed_file != nullptr; };
  return row_bytes >= kLeastUncopiedBytes || std::ranges::any_of(window.parts, has_views);
}

/// Each row's place among those of all the parts.
std::vector<uint32_t> places_in(const RowWindow& window) {
  std::vector<uint32_t> starts{0};
  for (const auto& part : window.parts) starts.push_back(starts.back() + part->rows.rows);
  std::vector<uint32_t> places(window.rows);
  for (size_t i = 0; i < places.size(); ++i) places[i] = starts[window.order[i].part] + window.order[i].row;
  return places;
}

/// One column of a window, in its new order: as an array, or else scattered.
struct ShuffledColumn {
  Array array;
  std::shared_ptr<const ScatteredColumn> scattered;
};

Array permuted(const RowWindow& window, std::span<const uint32_t> places, std::span<const Array> parts, int64_t bytes,
               const Field& field, BufferPool& pool) {
  const int64_t rows = std::ssize(window.order);
  const int64_t variable_bytes = field.shape.layout == Layout::Fixed ? 0 : bytes;
  ArrayBuilder builder(field, pool);
  if (bytes >= kLeastAppendedBytes * rows) {
    builder.expect(window.rows, variable_bytes);
    for (int64_t i = 0; i < window.rows; ++i) builder.append(parts[window.order[i].part], window.order[i].row, 1);
    return builder.finish();
  }
  builder.expect(rows, variable_bytes);
  for (const Array& part : parts) {
    if (part.length > 0) builder.append(part, 0, part.length);
  }
  const Array together = builder.finish();
  builder.expect(window.rows, variable_bytes);
  builder.gather(together, places);
  return builder.finish();
}

ShuffledColumn shuffled(const RowWindow& window, const std::shared_ptr<const std::vector<uint32_t>>& places,
                        const ScanStream& stream, size_t column, BufferPool& pool) {
  const uint32_t own = stream.columns[column];
  std::vector<Array> parts;
  int64_t bytes = 0;
  for (const auto& part : window.parts) {
    const Array& array = parts.emplace_back(part->rows.rows > 0 ? part->rows.column(own) : Array());
    bytes += array.length > 0 ? array.byte_size(0, array.length) : 0;
  }
  if (bytes >= kLeastScatteredBytes * std::ssize(window.order) && is_gathered_at_once(stream.schema->fields[column])) {
    std::erase_if(parts, [](const Array& part) { return part.length == 0; });
    return {.scattered = std::make_shared<const ScatteredColumn>(std::move(parts), places)};
  }
  return {permuted(window, *places, parts, bytes, stream.given.schema()->fields[own], pool)};
}

class PlainGroups final : public GroupSource {
 public:
  PlainGroups(Crew& crew, ShareKey key, const ReadMark& start)
      : crew_(crew), stream_(crew.plan().streams[key.stream]), reader_(crew, key, start) {}

  std::shared_ptr<const RowGroup> next() override {
    const std::shared_ptr<const RowWindow> window = reader_.next();
    auto group =
        std::make_shared<RowGroup>(RowGroup{window->start, window->rows, window->row_cost, window->ends_round});
    if (window->rows == 0) return group;
    if (window->order.empty()) {
      for (const uint32_t column : stream_.columns) group->columns.push_back(window->parts[0]->rows.column(column));
      group->viewed_file = window->parts[0]->viewed_file;
      group->owns_columns = window->parts[0]->owns_rows && stream_.schema == stream_.given.schema();
      for (const Array& column : group->columns) group->row_bytes += column.byte_size(0, group->rows);
      group->row_bytes = ceil_div(group->row_bytes, group->rows);
      return group;
    }
    group->row_bytes = mean_row_bytes(*window, stream_.columns);
    if (stays_uncopied(*window, group->row_bytes)) {
      group->window = window;
    } else {
      shuffle_columns(window, *group);
    }
    return group;
  }

 private:
  void shuffle_columns(const std::shared_ptr<const RowWindow>& window, RowGroup& group) {
    const auto places = std::make_shared<const std::vector<uint32_t>>(places_in(*window));
    std::vector<std::shared_future<ShuffledColumn>> pending;
    pending.reserve(stream_.columns.size());
    for (size_t column = 0; column < stream_.columns.size(); ++column) {
      pending.emplace_back(submit(crew_.workers(), [window, places, column, &stream = stream_, &crew = crew_] {
        const ScopedTimer timer(crew.counters().shuffle);
        return shuffled(*window, places, stream, column, crew.pool());
      }));
    }
    for (const std::shared_future<ShuffledColumn>& future : pending) {
      const ShuffledColumn& column = await(future);
      group.columns.push_back(column.array);
      group.scattered.push_back(column.scattered);
    }
  }

  Crew& crew_;
  const ScanStream& stream_;
  WindowReader reader_;
};

}  // namespace

std::unique_ptr<GroupSource> plain_groups(Crew& crew, ShareKey key, const ReadMark& start) {
  return std::make_unique<PlainGroups>(crew, key, start);
}

}  // namespace headrace
