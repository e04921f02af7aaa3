#pragma once

#include <string>
#include <vector>

#include "headrace/column/array.h"

namespace headrace {

using RowTexts = std::vector<std::string>;

/// Spells out each row, the slow and obvious way, so that layout leaves no trace. The array has no encodings.
/// A null is "-", a boolean 0 or 1, other scalars "x" and their bytes in hex, a list or struct "(a,b)", and a
/// union "(code,value)".
RowTexts spell_rows(const Field& field, const Array& array);

}  // namespace headrace
