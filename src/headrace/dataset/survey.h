#pragma once

#include <cstdint>
#include <span>

#include "headrace/dataset/recognition.h"

namespace headrace {

/// Opens each file that has no record, and gives it one. Files with the same format and columns share a kind.
void survey(std::span<FoundFile> files, ScopedSession& session, const Recogniser& recogniser, const Poll& poll);

}  // namespace headrace
