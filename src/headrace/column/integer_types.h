#pragma once

#include <cstdint>
#include <string_view>

#include "headrace/column/schema.h"

// Fields have no encodings here.
namespace headrace {

inline bool is_integer(const Field& field) {
  return std::string_view("cCsSiIlL").find(field.format[0]) != std::string_view::npos;
}

/// A date, time, timestamp or duration, which is stored as a signed count of its unit.
inline bool is_time(const Field& field) { return field.format.starts_with('t') && !field.format.starts_with("ti"); }

/// Calls `action` with a zero of the type that holds the field's integers or times.
template <class Action>
auto with_integer_type(const Field& field, const Action& action) {
  switch (field.format[0]) {
    case 'c': return action(int8_t{});
    case 'C': return action(uint8_t{});
    case 's': return action(int16_t{});
    case 'S': return action(uint16_t{});
    case 'I': return action(uint32_t{});
    case 'L': return action(uint64_t{});
    default: return field.shape.width == 4 ? action(int32_t{}) : action(int64_t{});
  }
}

}  // namespace headrace
