#pragma once

#include <span>

#include "headrace/base/error.h"
#include "headrace/dataset/dataset.h"
#include "headrace/dataset/found_file.h"
#include "headrace/dataset/scoped_session.h"

namespace headrace {

/// Gives the files of each record format one schema: that of the options, or one that is learned from a sample.
/// Its kind still needs learning unless the sample was everything.
void sample_schemas(std::span<FoundFile> files, const OpenOptions& options, ScopedSession& session, const Poll& poll);

/// For an error that may come of the sample having missed something.
Error with_sampling_hint(const Error& error);

/// The files whose kind needs learning, by format.
std::vector<std::vector<FoundFile*>> group_for_learning(std::span<FoundFile> files);

/// Gives files of one format this schema.
void set_schema(std::span<FoundFile* const> files, Schema schema, bool needs_learning);

}  // namespace headrace
