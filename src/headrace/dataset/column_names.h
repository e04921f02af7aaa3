#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <vector>

#include "headrace/column/schema.h"

namespace headrace {

/// Where the named fields are, in the order of the names. A name that several fields share gives them all.
/// The error for a missing name suggests the nearest ones.
std::vector<size_t> find_columns(std::span<const Field> fields, const std::vector<std::string>& names);

/// Refuses names, and time zones, that are not UTF-8 at any depth. Arrow consumers assume that they are.
void check_names(std::span<const Field> fields);

}  // namespace headrace
