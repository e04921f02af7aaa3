#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

namespace headrace {

/// A view of text whose characters all have one width, as Python keeps it.
struct CodePoints {
  int64_t space_needed() const { return width == 0 ? 0 : static_cast<int64_t>(length) * std::min(width + 1, 4); }

  /// Converts it into `space` if need be, and moves that on. Nothing if it holds a surrogate.
  std::optional<std::string_view> to_utf8(char*& space) const;

  const void* data;
  size_t length;
  /// Bytes in a character, or 0 for ASCII, which an empty text must be.
  int width;
};

}  // namespace headrace
