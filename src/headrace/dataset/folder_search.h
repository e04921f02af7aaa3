#pragma once

#include <filesystem>
#include <vector>

#include "headrace/dataset/discovery.h"

namespace headrace {

/// The files in and below a folder that are not hidden, sorted by path, or as a manifest lists them.
/// `below_source` is the folder's own path below the source.
std::vector<FoundFile> search_folder(const Discovery& discovery, const FileStatus& folder,
                                     const std::filesystem::path& below_source);

}  // namespace headrace
