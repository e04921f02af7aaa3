#pragma once

#include <cstdint>

#include "headrace/io/file_handle.h"
#include "headrace/io/range_set.h"
#include "headrace/io/residency.h"

namespace headrace::io {

/// What IoMode::Auto means for a block that is about to be read. The process remembers the cold blocks that it is asked
/// about, so ask once for each reading. Thread-safe.
IoMode choose_mode(const FileHandle& file, const RangeSet& block, Residency residency, int64_t memory_limit);

/// Whether a cached block is better copied at once, gaps and all, than column by column.
bool is_best_copied_whole(const RangeSet& block, int64_t memory_limit);

}  // namespace headrace::io
