#pragma once

#include <filesystem>
#include <string_view>
#include <vector>

#include "headrace/exec/parallel.h"
#include "headrace/io/storage.h"

namespace headrace {

bool has_wildcard(std::string_view text);

/// The files and folders below `root` that match, sorted by path. A wildcard passes over hidden names.
std::vector<FileStatus> expand_glob(const Storage& storage, const FileStatus& root,
                                    const std::filesystem::path& pattern, const Poll& poll);

}  // namespace headrace
