#pragma once

#include <string>
#include <string_view>

// How a tokenizer.json spells bytes and scores.
namespace headrace::hugging_face {

/// The bytes that a byte-level piece spells, or nothing if it is not one. A byte that is a visible Latin-1 character is
/// written as that, and the others in turn as U+0100 and up.
std::string decode_byte_level(std::string_view piece);

/// Reads a number as the library's JSON parser does, which rounds twice. The last bit decides ties between paths.
double read_score(std::string_view number);

}  // namespace headrace::hugging_face
