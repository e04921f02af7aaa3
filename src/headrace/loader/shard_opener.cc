#include "headrace/loader/shard_opener.h"

#include <algorithm>
#include <map>

#include "headrace/base/error.h"

namespace headrace {
namespace {

constexpr int kReaderThreads = 4;
constexpr int kLocalOpenerThreads = 4;
// They mostly wait for answers.
constexpr int kRemoteOpenerThreads = 32;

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
      readers_("headrace-read", kReaderThreads),
      openers_("headrace-open", std::ranges::any_of(context.streams->sources, &StreamSource::is_remote)
                                    ? kRemoteOpenerThreads
                                    : kLocalOpenerThreads) {
  const ReadOptions options{
      .mode = context.settings.io,
      .pool = context.pool.get(),
      .counters = &context.counters->storage,
      .in_background = [this](std::function<void()> job) { readers_.submit(std::move(job)); },
      .working_set_bytes = estimate_working_set(context),
      .cache = context.settings.cache,
      .run = context.run,
  };
  std::map<const Storage*, std::shared_ptr<ReadSession>> started;
  for (const StreamSource& source : context.streams->sources) {
    std::shared_ptr<ReadSession>& session = started[&source.dataset.storage()];
    if (!session) session = source.dataset.storage().start_reading(options);
    sessions_.push_back(session);
  }
}

ShardOpener::~ShardOpener() {
  cancel();
  openers_.stop();
  readers_.stop();
}

void ShardOpener::cancel() {
  is_cancelled_ = true;
  for (const std::shared_ptr<ReadSession>& session : sessions_) session->cancel();
}

std::future<OpenShard> ShardOpener::open(size_t stream, ShardPart part) {
  const auto task =
      std::make_shared<std::packaged_task<OpenShard()>>([this, stream, part] { return open_now(stream, part); });
  std::future<OpenShard> opened = task->get_future();
  openers_.submit([task] { (*task)(); });
  return opened;
}

OpenShard ShardOpener::open_now(size_t stream, ShardPart part) {
  const ScopedTimer timer(context_.counters->metadata);
  const StreamSource& source = context_.source(stream);
  const ShardExtent& extent = source.shards[part.shard];
  OpenShard shard{part.shard,
                  {extent.first_row + part.rows.first, part.rows.count},
                  std::make_unique<ShardReader>(source.dataset, extent.file, *sessions_[stream], *context_.pool)};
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
  const int64_t limit = whole ? context_.sizing.fetch_bytes - fetched_bytes_ : 0;
  std::shared_ptr<const FetchedBlock> fetched = shard.reader->fetch(block, limit, next_use);
  const int64_t bytes = fetched->stored_bytes();
  if (bytes > limit) return fetched;
  fetched_bytes_ += bytes;
  return {fetched.get(), [this, bytes, fetched](const FetchedBlock* /*same*/) mutable {
            fetched.reset();
            fetched_bytes_ -= bytes;
          }};
}

}  // namespace headrace
