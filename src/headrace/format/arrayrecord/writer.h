#pragma once

#include <memory>
#include <optional>

#include "headrace/base/buffer_pool.h"
#include "headrace/base/byte_sink.h"
#include "headrace/column/batch.h"
#include "headrace/format/shard_writer.h"

// Each record is a group of its own, as is array_record's default, since its readers fetch one record at a time.
namespace headrace::arrayrecord {

inline constexpr int64_t kEmptyFileBytes = 128 * kKiB;

/// A chunk for each row. See example::RowEncoder. Without a level, it is not compressed.
EncodedBlock encode(const Batch& batch, std::optional<int> zstd_level, BufferPool& pool);

/// The level is only for the footer to name.
std::unique_ptr<ShardWriter> start_file(std::optional<int> zstd_level, ByteSink& sink);

}  // namespace headrace::arrayrecord
