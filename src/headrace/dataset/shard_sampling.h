#pragma once

#include <span>

#include "headrace/dataset/dataset.h"
#include "headrace/dataset/found_file.h"
#include "headrace/dataset/scoped_session.h"

namespace headrace {

/// Gives one schema to the shards that state none (see Format::start_learning): that of the options, or one that is
/// learned from a sample, which depends on the files alone.
void sample_shards(std::span<FoundFile> files, const OpenOptions& options, ScopedSession& session, const Poll& poll);

}  // namespace headrace
