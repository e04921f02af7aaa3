#include "headrace/base/hash.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

namespace headrace {

uint64_t hash_bytes(Bytes bytes, uint64_t seed) { return XXH3_64bits_withSeed(bytes.data(), bytes.size(), seed); }

uint64_t hash_combine(uint64_t hash, uint64_t value) { return XXH3_64bits_withSeed(&value, sizeof value, hash); }

}  // namespace headrace
