#pragma once

#include <cstdint>
#include <string>

#include "headrace/column/array.h"

namespace headrace {

/// Whether JSON can hold the type: numbers, booleans and text, in any nest of lists and structs.
bool fits_json(const Field& field);

/// Appends one row of such a type, which has no encodings. NaN and Infinity are spelled as Python's `json` reads them.
void append_json(const Field& field, const Array& array, int64_t row, std::string& out);

/// The shortest text that reads back as the same number.
template <class Number>
void append_number(Number number, std::string& out);

}  // namespace headrace
