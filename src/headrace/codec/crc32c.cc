#include "headrace/codec/crc32c.h"

#include <isa-l/crc.h>

#include <algorithm>
#include <climits>

namespace headrace {

uint32_t crc32c(Bytes bytes) {
  uint32_t crc = UINT32_MAX;
  while (!bytes.empty()) {
    const size_t size = std::min<size_t>(bytes.size(), INT_MAX);
    // NOLINTNEXTLINE(cppcoreguidelines-pro-type-const-cast): the library only reads it.
    crc = crc32_iscsi(const_cast<uint8_t*>(bytes.data()), static_cast<int>(size), crc);
    bytes = bytes.subspan(size);
  }
  return ~crc;
}

}  // namespace headrace
