#pragma once

#include <cstdint>

#include "headrace/io/range_set.h"
#include "headrace/io/residency.h"
#include "headrace/io/storage.h"

namespace headrace::io {

struct BlockFacts {
  const RangeSet& ranges;
  int64_t file_size;
  int64_t memory_limit;
  Residency residency;
  /// Whether the block is likely to be read again while the page cache could still hold it.
  bool is_worth_caching;
};

/// What IoMode::Auto means for one block.
IoMode choose_mode(const BlockFacts& block);

}  // namespace headrace::io
