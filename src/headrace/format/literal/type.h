#pragma once

#include <cstdint>
#include <string>

#include "headrace/column/schema.h"

namespace headrace::literal {

/// Arrow's types, by how their values are written out.
enum class Type : uint8_t {
  Null,
  Bool,
  Signed,  ///< Durations too
  Unsigned,
  Half,
  Float,
  Double,
  Decimal,
  Text,
  Json,    ///< Text that is a JSON value: the extension type arrow.json
  Binary,  ///< In base64
  Time,    ///< Dates and timestamps too
  List,    ///< Of fixed size too, and maps whose keys are not text
  Map,
  Struct,
  Other,
};

Type type_of(const Field& field);

/// Whether there is no Other in it, at any depth.
bool can_be_written_out(const Field& field);

Field json_field(std::string name);

struct DecimalDigits {
  int precision = 0;
  int scale = 0;
};

DecimalDigits decimal_digits(const Field& field);

}  // namespace headrace::literal
