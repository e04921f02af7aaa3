#pragma once

#include <cstdint>

#include "headrace/base/bytes.h"

namespace headrace {

/// XXH3. Saved states depend on it.
uint64_t hash_bytes(Bytes bytes, uint64_t seed = 0);

/// Folds a value into a hash.
uint64_t hash_combine(uint64_t hash, uint64_t value);

}  // namespace headrace
