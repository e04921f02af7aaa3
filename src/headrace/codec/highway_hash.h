#pragma once

#include <array>
#include <cstdint>
#include <span>

#include "headrace/base/bytes.h"

namespace headrace {

using HighwayKey = std::array<uint64_t, 4>;

/// The 64-bit HighwayHash of the pieces, one after the other.
uint64_t highway_hash(const HighwayKey& key, std::span<const Bytes> pieces);

}  // namespace headrace
