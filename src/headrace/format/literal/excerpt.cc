#include "headrace/format/literal/excerpt.h"

#include <simdutf.h>

#include <algorithm>

namespace headrace::literal {

std::string excerpt(Bytes text) {
  constexpr size_t kMostBytes = 40;
  std::string_view start = as_text(text).substr(0, kMostBytes);
  start = {start.begin(), std::ranges::find_if(start, [](uint8_t byte) { return byte < ' ' || byte == 0x7f; })};
  start = start.substr(0, simdutf::validate_utf8_with_errors(start.data(), start.size()).count);
  return std::string(start) + (start.size() < text.size() ? "..." : "");
}

}  // namespace headrace::literal
