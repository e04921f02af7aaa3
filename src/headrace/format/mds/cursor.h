#pragma once

#include <cstdint>
#include <memory>

#include "headrace/format/format.h"
#include "headrace/format/mds/columns.h"

namespace headrace::mds {

/// A run of a shard's samples.
struct Samples {
  int64_t first = 0;
  int64_t count = 0;
  /// Where `bytes` start in the raw file.
  int64_t start = 0;
  Buffer bytes;
  /// An unchecked u32 offset in the raw file for each sample, and for their end.
  /// It may be empty if the samples are all one size and fill `bytes`.
  Buffer offsets;
};

/// The columns and the samples outlive the cursor.
std::unique_ptr<Cursor> open_cursor(const Columns& columns, size_t column, const Samples& samples);

}  // namespace headrace::mds
