#pragma once

#include <cstdint>

#include "headrace/base/bytes.h"

namespace headrace {

/// The CRC-32 of Castagnoli, by the processor's own instructions.
uint32_t crc32c(Bytes bytes);

}  // namespace headrace
