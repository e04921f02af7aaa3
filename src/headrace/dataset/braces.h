#pragma once

#include <string>
#include <vector>

namespace headrace {

/// The names that a pattern such as "{train,extra}-{000..127}.tar" stands for, as in a shell. Braces that hold neither
/// a range of numbers nor a comma stay as they are.
std::vector<std::string> expand_braces(const std::string& pattern);

}  // namespace headrace
