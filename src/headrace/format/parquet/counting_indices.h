#pragma once

#include <cstdint>

#include "headrace/base/bytes.h"

namespace headrace::parquet {

/// Whether `packed`, which is whole groups of eight values of `width` bits, counts up from `first`, a multiple of 8.
/// Writers number values as they first meet them, so this is how the indices of a column of distinct values look.
/// False may also mean that the width is too large to tell.
bool counts_up_from(uint32_t first, Bytes packed, int width);

}  // namespace headrace::parquet
