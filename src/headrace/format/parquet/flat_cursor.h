#pragma once

#include <memory>

#include "headrace/format/format.h"
#include "headrace/format/parquet/chunk_decoder.h"

namespace headrace::parquet {

/// Reads a column that is one leaf, with no list or struct above it.
std::unique_ptr<Cursor> open_flat_column(const ChunkInput& input);

}  // namespace headrace::parquet
