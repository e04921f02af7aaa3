#pragma once

#include <filesystem>
#include <vector>

#include "headrace/dataset/discovery.h"

namespace headrace {

/// The files in and below a folder that are not hidden, sorted by path, or as a manifest lists them.
/// `below_source` is the folder's own path below the source.
/// They get their records from the outermost index around them, unless the caller says that it has one.
std::vector<FoundFile> search_folder(const Discovery& discovery, const FileStatus& folder,
                                     const std::filesystem::path& below_source, bool is_indexed);

}  // namespace headrace
