#pragma once

#include <span>

#include "headrace/dataset/found_file.h"
#include "headrace/dataset/scoped_session.h"
#include "headrace/exec/parallel.h"

namespace headrace {

/// Reads each file of records that has no notes, and gives it its rows and its restart points. Kinds that need
/// learning are learned from every record. `bytes_read` may be null.
void count_records(std::span<FoundFile> files, const FormatOptions& options, ScopedSession& session, const Poll& poll,
                   Counter* bytes_read);

}  // namespace headrace
