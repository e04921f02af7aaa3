#pragma once

#include <cstdint>
#include <span>

#include "headrace/dataset/recognition.h"

namespace headrace {

/// Opens each file that has no record, and gives it one. Files with the same format and columns share a kind.
/// Files of records go by their names. They are left uncounted, with a kind that needs learning.
void survey(std::span<FoundFile> files, ScopedSession& session, const Recogniser& recogniser, const Poll& poll,
            Counter* surveyed = nullptr);

/// From the file's size and rows, and from 4 KiB at its start, middle and end.
uint64_t fingerprint_of(ByteSource& file, int64_t rows);

/// Refuses a file that is not what the index at this path says. The caller names the file.
[[noreturn]] void fail_stale(const std::string& index, std::string_view cause);
void check_fingerprint(ByteSource& file, int64_t rows, uint64_t fingerprint, const std::string& index);

}  // namespace headrace
