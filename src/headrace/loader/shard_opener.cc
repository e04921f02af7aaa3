#include "headrace/loader/shard_opener.h"

#include <algorithm>

#include "headrace/base/error.h"
#include "headrace/exec/submit.h"
#include "headrace/io/url.h"
#include "headrace/loader/whole_file.h"

namespace headrace {
namespace {

constexpr int kLocalOpenerThreads = 4;

/// What the node's ranks read between them.
int64_t estimate_working_set(const LoaderContext& context) {
  double bytes = 0;
  for (const StreamSource& source : context.streams->sources) {
    int64_t file_bytes = 0;
    for (const ShardExtent& shard : source.shards) file_bytes += source.dataset.file(shard.file).size;
    bytes += std::min(static_cast<double>(file_bytes),
                      source.profile.row_bytes * static_cast<double>(source.dataset.rows()));
  }
  const World& world = context.settings.world;
  return static_cast<int64_t>(bytes * static_cast<double>(world.local_size) / static_cast<double>(world.size));
}

}  // namespace

ShardOpener::ShardOpener(const LoaderContext& context)
    : context_(context),
      sessions_({.mode = context.settings.io,
                 .pool = context.pool.get(),
                 .counters = &context.counters->storage,
                 .working_set_bytes = estimate_working_set(context),
                 .cache = context.settings.cache,
                 .run = context.run}),
      openers_("headrace-open", std::ranges::any_of(context.streams->sources, &StreamSource::is_remote)
                                    ? kRemoteThreads
                                    : kLocalOpenerThreads) {
  for (const StreamSource& source : context.streams->sources) {
    sessions_.add(source.dataset);
    reads_all_columns_.push_back(source.is_remote && source.dataset.with_all_columns().schema()->fields.size() ==
                                                         source.dataset.schema()->fields.size());
  }
}

ShardOpener::~ShardOpener() {
  cancel();
  openers_.stop();
  sessions_.stop();
}

void ShardOpener::cancel() {
  is_cancelled_ = true;
  sessions_.cancel();
}

int64_t ShardOpener::bytes_to_fetch_at_once(size_t stream, ShardPart part) const {
  if (!reads_all_columns_[stream]) return 0;
  const StreamSource& source = context_.source(stream);
  const size_t file = source.shards[part.shard].file;
  const FileStatus& status = source.dataset.file(file);
  if (part.rows.count != source.dataset.rows_of(file) || !source.dataset.storage().is_remote(status)) return 0;
  const int64_t largest = std::min(kLargestRequest, context_.sizing.burst_bytes / 8);
  return status.size <= largest ? status.size : 0;
}

bool ShardOpener::has_room_for(size_t stream, ShardPart part, int64_t most_bytes) const {
  const int64_t bytes = bytes_to_fetch_at_once(stream, part);
  const int64_t room =
      std::min({most_bytes, context_.sizing.burst_bytes, context_.sizing.fetch_bytes - fetched_bytes_});
  return bytes == 0 || whole_file_bytes_ + bytes <= room;
}

std::future<OpenShard> ShardOpener::open(size_t stream, ShardPart part, std::optional<NextUse> next_use) {
  const int64_t bytes = next_use && has_room_for(stream, part, INT64_MAX) ? bytes_to_fetch_at_once(stream, part) : 0;
  ReadSession& session = sessions_.of(context_.source(stream).dataset);
  std::shared_ptr<ReadSession> at_once;
  if (bytes > 0) {
    whole_file_bytes_ += bytes;
    const std::shared_ptr<void> reservation(nullptr, [this, bytes](void* /*none*/) { whole_file_bytes_ -= bytes; });
    at_once = std::make_shared<WholeFileSession>(session, *context_.pool, next_use.value_or(0), reservation);
  }
  return submit(openers_, [this, stream, part, &session, at_once = std::move(at_once)] {
    OpenShard shard = open_now(stream, part, at_once ? *at_once : session);
    shard.is_fetched = at_once != nullptr;
    return shard;
  });
}

OpenShard ShardOpener::open_now(size_t stream, ShardPart part, ReadSession& session) {
  const ScopedTimer timer(context_.counters->metadata);
  const StreamSource& source = context_.source(stream);
  const ShardExtent& extent = source.shards[part.shard];
  OpenShard shard{part.shard,
                  {extent.first_row + part.rows.first, part.rows.count},
                  std::make_unique<ShardReader>(source.dataset, extent.file, session, *context_.pool)};
  // In file order a block is listed when its turn comes, so the first batch does not wait for a whole footer.
  while (list_block(shard) && context_.order().shuffle != Shuffle::None) {
  }
  return shard;
}

bool ShardOpener::list_block(OpenShard& shard) const {
  while (shard.listed_rows < shard.rows.end()) {
    if (is_cancelled_) fail(ErrorKind::Usage, "the iteration was stopped");
    const size_t index = shard.next_block++;
    const std::optional<BlockExtent> block = shard.reader->block(index);
    if (!block) fail(ErrorKind::Internal, "a file ran out of blocks unnoticed");
    shard.listed_rows = block->first_row + block->rows;
    const int64_t first = std::max(block->first_row, shard.rows.first);
    const int64_t rows = std::min(shard.listed_rows, shard.rows.end()) - first;
    if (rows > 0) {
      shard.blocks.push_back({0, index, {first - block->first_row, rows}});
      return true;
    }
  }
  // Looking for one more block lets the reader notice a file that holds more rows than it says.
  shard.reader->block(shard.next_block);
  return false;
}

std::shared_ptr<const FetchedBlock> ShardOpener::fetch(OpenShard& shard, size_t block, bool whole, NextUse next_use) {
  const int64_t limit = whole ? context_.sizing.fetch_bytes - fetched_bytes_ - whole_file_bytes_ : 0;
  std::shared_ptr<const FetchedBlock> fetched = shard.reader->fetch(block, limit, next_use);
  const int64_t bytes = fetched->stored_bytes();
  if (bytes > limit || shard.is_fetched) return fetched;
  fetched_bytes_ += bytes;
  return {fetched.get(), [this, bytes, fetched](const FetchedBlock* /*same*/) mutable {
            fetched.reset();
            fetched_bytes_ -= bytes;
          }};
}

}  // namespace headrace
