#pragma once

#include <filesystem>
#include <optional>
#include <span>

#include "headrace/dataset/index.h"
#include "headrace/io/storage.h"

// The folders that our own jobs and writers fill. python/headrace/jobs/records.py gives their layout.
// Other folders pass the checks.
namespace headrace::job_output {

inline constexpr std::string_view kRecords = "_headrace";
/// Marks an output whose shards lie in `kDataFolder`, beside files that are not its data.
inline constexpr std::string_view kDataMark = "_headrace.data";
inline constexpr std::string_view kDataFolder = "data";

/// Refuses an output that is not finished, or that has lost a shard. `entries` are the folder's.
void require_whole(const Storage& storage, const FileStatus& folder, std::span<const FileStatus> entries);

/// Refuses a file of an output that is not finished, which a shell may have matched to a glob.
void require_finished(const Storage& storage, const std::filesystem::path& file);

/// The index that the output's units left, if it covers every shard. It has at least one entry, and no kinds.
std::optional<FoundIndex> read_index(const Storage& storage, const std::filesystem::path& folder);

}  // namespace headrace::job_output
