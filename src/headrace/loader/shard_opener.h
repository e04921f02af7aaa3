#pragma once

#include <atomic>
#include <cstdint>
#include <future>
#include <memory>
#include <optional>
#include <vector>

#include "headrace/dataset/shard_reader.h"
#include "headrace/exec/thread_pool.h"
#include "headrace/loader/context.h"
#include "headrace/loader/sessions.h"

namespace headrace {

struct OpenShard {
  /// Which of the stream's shards.
  size_t shard = 0;
  /// The rows that are wanted, numbered within the file.
  Rows rows;
  std::unique_ptr<ShardReader> reader;
  /// The listed blocks that hold some of them.
  std::vector<Piece> blocks;
  size_t next_block = 0;
  int64_t listed_rows = 0;
  /// Whether all of the file was fetched on opening.
  bool is_fetched = false;
};

/// What all of an iteration's lanes share to reach storage: sessions, threads, and the bound on fetched bytes.
/// One thread uses it, and any may cancel it. The context outlives it, and it outlives the shards and blocks.
class ShardOpener {
 public:
  explicit ShardOpener(const LoaderContext& context);
  ~ShardOpener();
  ShardOpener(const ShardOpener&) = delete;
  ShardOpener& operator=(const ShardOpener&) = delete;

  /// Each opening is afresh, so rows that the consumer wrote to do not come back.
  /// Only a part that will be read to its end has a `next_use`. A small remote file may then be fetched at once.
  std::future<OpenShard> open(size_t stream, ShardPart part, std::optional<NextUse> next_use);
  /// Whether opening it early leaves the files that are fetched at once within their bound, and within `most_bytes`.
  bool has_room_for(size_t stream, ShardPart part, int64_t most_bytes) const;
  /// False if there are no more.
  bool list_block(OpenShard& shard) const;
  /// Unless it is wanted `whole`, a block is read only where its cursors go.
  std::shared_ptr<const FetchedBlock> fetch(OpenShard& shard, size_t block, bool whole, NextUse next_use);

  /// Makes the listing of blocks and waits for a store give up soon, with an error.
  void cancel();

 private:
  /// Zero if its file is better read block by block.
  int64_t bytes_to_fetch_at_once(size_t stream, ShardPart part) const;
  OpenShard open_now(size_t stream, ShardPart part, ReadSession& session);

  const LoaderContext& context_;
  std::atomic<bool> is_cancelled_ = false;
  std::atomic<int64_t> fetched_bytes_ = 0;
  /// Of the files that were fetched at once.
  std::atomic<int64_t> whole_file_bytes_ = 0;
  Sessions sessions_;
  /// One for each stream.
  std::vector<bool> reads_all_columns_;
  ThreadPool openers_;
};

}  // namespace headrace
