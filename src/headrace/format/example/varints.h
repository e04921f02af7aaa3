#pragma once

#include <cstdint>

#include "headrace/base/bytes.h"

namespace headrace::example {

/// Returns how many there were. `values` has room for one for each byte. BufferPool::kSlack bytes follow both
/// it and `packed`.
int64_t decode_varints(Bytes packed, uint64_t* values);

}  // namespace headrace::example
