#pragma once

#include "headrace/base/buffer_pool.h"

namespace headrace::snappy {

/// The input is under 4 GiB. One that would hardly shrink is stored in one piece, which `find_verbatim` finds.
Buffer compress(Bytes input, BufferPool& pool);

}  // namespace headrace::snappy
