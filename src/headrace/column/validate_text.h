#pragma once

#include <cstdint>
#include <optional>

#include "headrace/column/array.h"

namespace headrace {

/// The first row that holds a string, at any depth, which is not UTF-8. The array has no encodings.
std::optional<int64_t> find_invalid_text(const Field& field, const Array& array);

}  // namespace headrace
