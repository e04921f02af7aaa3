#include "headrace/base/utf8.h"

#include <simdutf.h>

namespace headrace {

bool is_utf8(std::string_view text) { return simdutf::validate_utf8(text.data(), text.size()); }

size_t valid_utf8_size(std::string_view text) {
  return simdutf::validate_utf8_with_errors(text.data(), text.size()).count;
}

}  // namespace headrace
