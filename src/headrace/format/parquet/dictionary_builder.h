#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include "headrace/base/buffer_pool.h"
#include "headrace/format/parquet/shredding.h"

namespace headrace::parquet {

struct BuiltDictionary {
  /// The distinct values in the order of their first use, laid out as they were given.
  Buffer entries;
  int64_t size = 0;
  /// A u32 for each value of each page.
  Buffer indices;
};

/// `width` is the bytes in a value, or 0 for byte arrays. With `must_pay`, there is none unless it halves both the
/// first values and all of them: less does not repay a reader for looking them up.
std::optional<BuiltDictionary> build_dictionary(std::span<const ShreddedRows> pages, int64_t width, bool must_pay,
                                                BufferPool& pool);

}  // namespace headrace::parquet
