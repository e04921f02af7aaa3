#pragma once

#include <filesystem>
#include <span>

#include "headrace/io/storage.h"

// The folders that our own jobs and writers fill. python/headrace/jobs/records.py gives their layout.
// Other folders pass both checks.
namespace headrace::job_output {

/// Refuses an output that is not finished, or that has lost a shard. `entries` are the folder's.
void require_whole(const Storage& storage, const FileStatus& folder, std::span<const FileStatus> entries);

/// Refuses a file of an output that is not finished, which a shell may have matched to a glob.
void require_finished(const Storage& storage, const std::filesystem::path& file);

}  // namespace headrace::job_output
