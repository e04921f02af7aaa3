#pragma once

#include "headrace/dataset/scanner.h"

namespace headrace {

/// `scan` for a file that lists its blocks. A stretch is a range of its rows.
std::unique_ptr<Scanner> scan_blocks(const Dataset& dataset, Stretch stretch, const ScanOptions& options,
                                     ReadSession& session, BufferPool& pool);

}  // namespace headrace
