#include "headrace/text/code_points.h"

#include <simdutf.h>

namespace headrace {
namespace {

size_t convert_to_utf8(const CodePoints& text, char* out) {
  const auto [data, length, width] = text;
  if (width == 1) return simdutf::convert_latin1_to_utf8(static_cast<const char*>(data), length, out);
  if (width == 4) return simdutf::convert_utf32_to_utf8(static_cast<const char32_t*>(data), length, out);
  // Two surrogates are two characters here, and must not pass as one.
  const auto* units = static_cast<const char16_t*>(data);
  return simdutf::count_utf16(units, length) == length ? simdutf::convert_utf16_to_utf8(units, length, out) : 0;
}

}  // namespace

std::optional<std::string_view> CodePoints::to_utf8(char*& space) const {
  if (width == 0) return std::string_view(static_cast<const char*>(data), length);
  const std::string_view text(space, convert_to_utf8(*this, space));
  space += text.size();
  return text.empty() ? std::nullopt : std::optional(text);
}

}  // namespace headrace
