#pragma once

#include <string>

#include "headrace/base/bytes.h"

namespace headrace::literal {

/// The start of a text, fit for a message: it ends before any control character or invalid UTF-8.
std::string excerpt(Bytes text);
/// The same in single quotes, for a name.
std::string quoted_excerpt(std::string_view name);

}  // namespace headrace::literal
