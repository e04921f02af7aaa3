#pragma once

#include <memory>
#include <span>

#include "headrace/format/format.h"
#include "headrace/format/parquet/chunk_decoder.h"

namespace headrace::parquet {

/// Reads a list or struct column from its leaves.
std::unique_ptr<Cursor> open_nested_column(std::span<const ChunkInput> leaves);

}  // namespace headrace::parquet
