#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "headrace/dataset/schema_matching.h"
#include "headrace/loader/profile.h"
#include "headrace/loader/settings.h"

namespace headrace {

/// All that orders and forecasts need to know of a stream, whether its data exists or is only described.
struct StreamShape {
  /// How messages refer to it.
  std::string label;
  Weight weight;
  /// None is zero.
  std::vector<int64_t> shard_rows;
  /// What is stored of the rows and columns that are read.
  std::vector<int64_t> shard_bytes;
  // Of one block, and of all columns, so that choosing columns never changes the order.
  int64_t block_rows = 1;
  double row_bytes = 1;
  int64_t cursor_bytes = 0;

  int64_t rows() const;
  int64_t bytes() const;
};

/// A stream, measured and ready to read.
struct StreamSource {
  Dataset dataset;
  std::shared_ptr<const std::string> name;
  std::vector<ShardExtent> shards;
  Profile profile;
  bool is_remote = false;
  bool has_random_access = false;

  /// Whether its rows are stored as they are delivered, block after block, as token files are.
  bool lies_end_to_end() const { return has_random_access && profile.cursor_bytes == 0; }
};

struct Streams {
  /// Streams that share batches must agree on their columns, and are given them in one order.
  /// Columns that are not read are measured only to shuffle rows, to download, or if the caller `needs_bytes`.
  static Streams measure(std::vector<Stream> streams, const LoaderSettings& settings, bool needs_bytes = false);

  std::vector<StreamSource> sources;
  std::vector<StreamShape> shapes;
  /// Null unless several streams share batches.
  std::shared_ptr<const Schema> mixed_schema;
};

/// Refuses an empty list, two streams of one name, and a weight that is not valid.
void check_streams(std::span<const Stream> streams);
/// How messages refer to it.
std::string label_of(std::span<const Stream> streams, size_t index);
/// For streams that share batches.
MatchedColumns match_stream_columns(std::span<const Stream> streams);

/// What each stream gives an epoch, by its weight.
std::vector<int64_t> epoch_rows(std::span<const StreamShape> streams);

}  // namespace headrace
