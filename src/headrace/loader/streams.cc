#include "headrace/loader/streams.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>

#include "headrace/base/error.h"

namespace headrace {
namespace {

constexpr double kNotablyLarger = 1.25;

std::shared_ptr<const Schema> align_columns(std::vector<Stream>& streams) {
  MatchedColumns matched = match_stream_columns(streams);
  std::vector<std::string> names(matched.schema.fields.size());
  std::ranges::transform(matched.schema.fields, names.begin(), &Field::name);
  for (size_t i = 0; i < streams.size(); ++i) {
    if (!std::ranges::is_sorted(matched.places[i])) streams[i].dataset = streams[i].dataset.select(names);
  }
  return std::make_shared<const Schema>(std::move(matched.schema));
}

// A window has a fixed number of rows, so one that was sized by unusually small rows would outgrow any budget.
Profile measure_profile(const Dataset& dataset, const LoaderSettings& settings) {
  Profile largest = Profile::measure(dataset, settings.cache);
  if (settings.shuffle != Shuffle::Rows) return largest;
  int64_t start = 0;
  for (const ShardExtent& shard : dataset.shards()) {
    const auto holds = [&](int64_t row) { return row >= start && row < start + shard.rows; };
    if (start > 0 && (holds(dataset.rows() / 2) || holds(dataset.rows() - dataset.rows() / 16 - 1))) {
      Profile profile = Profile::measure(dataset.slice(start, start + shard.rows), settings.cache);
      if (profile.row_bytes > kNotablyLarger * largest.row_bytes) largest = std::move(profile);
    }
    start += shard.rows;
  }
  return largest;
}

StreamShape shape_of(const StreamSource& source, const Profile& whole) {
  StreamShape shape{.block_rows = whole.block_rows, .row_bytes = whole.row_bytes, .cursor_bytes = whole.cursor_bytes};
  const double column_share = std::min(source.profile.row_bytes / whole.row_bytes, 1.0);
  for (const ShardExtent& shard : source.shards) {
    const double row_share = static_cast<double>(shard.rows) / static_cast<double>(source.dataset.rows_of(shard.file));
    shape.shard_rows.push_back(shard.rows);
    shape.shard_bytes.push_back(
        std::llround(static_cast<double>(source.dataset.file(shard.file).size) * row_share * column_share));
  }
  return shape;
}

void check_weight(const std::string& label, const Weight& given, bool uses_proportions) {
  const auto& [proportion, repeat, choose] = given;
  if (std::ranges::count(std::array{proportion.has_value(), repeat.has_value(), choose.has_value()}, true) > 1) {
    fail(ErrorKind::Usage, label, ": give only one of proportion, repeat and choose");
  }
  if (proportion.has_value() != uses_proportions) {
    fail(ErrorKind::Usage, label, " has no proportion, but another stream has: give all of them one, or none");
  }
  const double weight = proportion.value_or(repeat.value_or(static_cast<double>(choose.value_or(1))));
  if (!std::isfinite(weight) || weight < 0) {
    fail(ErrorKind::Usage, label, ": its proportion, repeat or choose must be a finite number, at least 0");
  }
}

int64_t to_rows(double rows) { return std::llround(std::min(rows, 2 * static_cast<double>(kMaxEpochRows))); }

// The epoch is as long as all streams together.
std::vector<int64_t> rows_by_proportion(std::span<const StreamShape> streams) {
  double total_weight = 0;
  double total_rows = 0;
  for (const StreamShape& stream : streams) {
    total_weight += stream.weight.proportion.value_or(0);
    total_rows += static_cast<double>(stream.rows());
  }
  if (!std::isnormal(total_weight)) fail(ErrorKind::Usage, "the streams' proportions must have a positive, finite sum");
  std::vector<int64_t> rows;
  double weight = 0;
  int64_t start = 0;
  for (const StreamShape& stream : streams) {
    weight += stream.weight.proportion.value_or(0);
    const int64_t end = to_rows(weight / total_weight * total_rows);
    rows.push_back(end - std::exchange(start, end));
  }
  return rows;
}

int64_t rows_by_count(const StreamShape& stream) {
  const Weight& weight = stream.weight;
  return weight.repeat ? to_rows(*weight.repeat * static_cast<double>(stream.rows()))
                       : weight.choose.value_or(stream.rows());
}

}  // namespace

void check_streams(std::span<const Stream> streams) {
  if (streams.empty()) fail(ErrorKind::Usage, "there is no stream");
  const bool uses_proportions =
      std::ranges::any_of(streams, [](const Stream& stream) { return stream.weight.proportion.has_value(); });
  std::set<std::string> names;
  for (size_t i = 0; i < streams.size(); ++i) {
    const std::optional<std::string>& name = streams[i].name;
    if (name && !names.insert(*name).second) fail(ErrorKind::Usage, "two streams are named '", *name, "'");
    check_weight(label_of(streams, i), streams[i].weight, uses_proportions);
  }
}

std::string label_of(std::span<const Stream> streams, size_t index) {
  const std::optional<std::string>& name = streams[index].name;
  if (name) return concat("stream '", *name, "'");
  return streams.size() == 1 ? "the data" : concat("stream ", index);
}

MatchedColumns match_stream_columns(std::span<const Stream> streams) {
  std::vector<FileColumns> columns;
  columns.reserve(streams.size());
  for (size_t i = 0; i < streams.size(); ++i) columns.push_back({label_of(streams, i), *streams[i].schema()});
  try {
    return match_columns(columns, std::nullopt);
  } catch (const Error& error) {
    throw Error(error.kind(), error.message(),
                "choose the columns that all streams share with columns=, or keep the streams apart with "
                "batching=\"per_stream\" or \"device_per_stream\"");
  }
}

int64_t StreamShape::rows() const { return std::reduce(shard_rows.begin(), shard_rows.end()); }
int64_t StreamShape::bytes() const { return std::reduce(shard_bytes.begin(), shard_bytes.end()); }

Streams Streams::measure(std::vector<Stream> streams, const LoaderSettings& settings, bool needs_bytes) {
  check_streams(streams);
  Streams measured;
  if (streams.size() > 1 && mixes_within_batches(settings.batching)) measured.mixed_schema = align_columns(streams);
  for (size_t i = 0; i < streams.size(); ++i) {
    const Dataset& dataset = streams[i].dataset;
    StreamSource source{dataset, nullptr, dataset.shards(), measure_profile(dataset, settings)};
    if (const auto& name = streams[i].name) source.name = std::make_shared<const std::string>(*name);
    source.is_remote = std::ranges::any_of(
        source.shards, [&](const ShardExtent& shard) { return dataset.storage().is_remote(dataset.file(shard.file)); });
    source.has_random_access = std::ranges::all_of(
        source.shards, [&](const ShardExtent& shard) { return dataset.format(shard.file).has_random_access(); });

    const Dataset whole = dataset.with_all_columns();
    const bool needs_whole = (settings.shuffle == Shuffle::Rows || source.is_remote || needs_bytes) &&
                             whole.schema()->fields.size() != dataset.schema()->fields.size();
    StreamShape shape = shape_of(source, needs_whole ? measure_profile(whole, settings) : source.profile);
    shape.label = label_of(streams, i);
    shape.weight = streams[i].weight;
    measured.sources.push_back(std::move(source));
    measured.shapes.push_back(std::move(shape));
  }
  return measured;
}

std::vector<int64_t> epoch_rows(std::span<const StreamShape> streams) {
  const bool uses_proportions =
      std::ranges::any_of(streams, [](const StreamShape& stream) { return stream.weight.proportion.has_value(); });
  std::vector<int64_t> rows(streams.size());
  if (uses_proportions) {
    rows = rows_by_proportion(streams);
  } else {
    std::ranges::transform(streams, rows.begin(), rows_by_count);
  }
  int64_t total = 0;
  for (size_t i = 0; i < streams.size(); ++i) {
    if (rows[i] > 0 && streams[i].rows() == 0) fail(ErrorKind::Usage, streams[i].label, " has a weight, but no rows");
    if (rows[i] > kMaxEpochRows - total) fail(ErrorKind::Usage, "an epoch may have at most ", kMaxEpochRows, " rows");
    total += rows[i];
  }
  return rows;
}

}  // namespace headrace
