#pragma once

namespace headrace::literal {

struct Strictness {
  /// A value of any other column is an error.
  bool is_every_column = false;
  /// Nobody chose the types, so what they would drop or change is an error: a nested key, a long integer, 007.
  bool is_learned = false;
};

}  // namespace headrace::literal
