#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "headrace/dataset/recognition.h"

// Files of token ids often have no mark in them, so they are told by their names and by what lies beside them.
namespace headrace {

/// Of Megatron's pairs, keeps each NAME.bin, even if only NAME.idx was found. If the format that was given is one of
/// tokens, and some files have its extensions, the rest are not data.
void choose_token_files(std::vector<FoundFile>& files, const Storage& storage, const Recogniser& recogniser);

/// The NAME.bin of a pair. Megatron's own users give NAME alone.
std::optional<FileStatus> find_pair_with_stem(const Storage& storage, const std::string& stem);

/// The NAME.idx beside a NAME.bin.
std::optional<FileStatus> find_companion(const Storage& storage, const FileStatus& file);

}  // namespace headrace
