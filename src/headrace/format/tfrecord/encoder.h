#pragma once

#include "headrace/base/buffer_pool.h"
#include "headrace/column/batch.h"
#include "headrace/format/shard_writer.h"

namespace headrace::tfrecord {

/// A record for each row, for RecordFiles. See example::RowEncoder.
EncodedBlock encode(const Batch& batch, BufferPool& pool);

}  // namespace headrace::tfrecord
