#pragma once

#include <simdjson.h>

#include <string_view>

// The values of a tokenizer.json, where null is the same as absent.
namespace headrace::hugging_face {

using simdjson::dom::element;
using Json = simdjson::simdjson_result<element>;

inline bool is_absent(Json value) { return value.error() != simdjson::SUCCESS || value.is_null(); }
inline std::string_view text_of(Json value) { return is_absent(value) ? "" : value.get_string().value(); }
inline bool flag_of(Json value, bool otherwise = false) {
  return is_absent(value) ? otherwise : value.get_bool().value();
}

}  // namespace headrace::hugging_face
