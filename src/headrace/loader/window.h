#pragma once

#include "headrace/loader/chunk_rows.h"

namespace headrace {

/// Decodes a shuffled chunk.
///
/// A narrow column is decoded whole and permuted while it is in the CPU's cache. A wide one would not fit, and would
/// leave all threads but one idle. So its segments are decoded side by side and stay in file order, where they were
/// mapped or decompressed if they can, and each row is copied from there to its batch.
ChunkWork decode_window(const LoaderContext& context, Chunk chunk);

}  // namespace headrace
