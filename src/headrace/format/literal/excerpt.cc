#include "headrace/format/literal/excerpt.h"

#include <algorithm>

#include "headrace/base/error.h"
#include "headrace/base/utf8.h"

namespace headrace::literal {

std::string excerpt(Bytes text) {
  constexpr size_t kMostBytes = 40;
  std::string_view start = as_text(text).substr(0, kMostBytes);
  start = {start.begin(), std::ranges::find_if(start, [](uint8_t byte) { return byte < ' ' || byte == 0x7f; })};
  start = start.substr(0, valid_utf8_size(start));
  return std::string(start) + (start.size() < text.size() ? "..." : "");
}

std::string quoted_excerpt(std::string_view name) { return concat("'", excerpt(as_bytes(name)), "'"); }

}  // namespace headrace::literal
