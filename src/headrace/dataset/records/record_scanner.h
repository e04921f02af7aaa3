#pragma once

#include "headrace/dataset/scanner.h"

namespace headrace {

/// `scan` for a file of records.
std::unique_ptr<Scanner> scan_records(const Dataset& dataset, Stretch stretch, const ScanOptions& options,
                                      ReadSession& session, BufferPool& pool);

}  // namespace headrace
