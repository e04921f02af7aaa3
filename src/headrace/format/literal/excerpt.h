#pragma once

#include <string>

#include "headrace/base/bytes.h"

namespace headrace::literal {

/// The start of a text, fit for a message: it ends before any control character or invalid UTF-8.
std::string excerpt(Bytes text);

}  // namespace headrace::literal
