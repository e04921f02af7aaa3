#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

namespace headrace {

/// Bytes past the end of a text that splitting and encoding may read. What they hold does not matter.
inline constexpr size_t kTextPadding = 64;

/// Some consecutive words of a text: enough for each stage to run at full speed, and few enough to stay in cache.
struct Words {
  /// A splitter stops once it has this many.
  static constexpr size_t kEnough = 192;
  static constexpr size_t kCapacity = kEnough + 64;

  uint32_t end() const { return bounds[count]; }
  std::span<const uint32_t> all() const { return {bounds.data(), count + 1}; }

  /// Word i lies between bounds i and i + 1.
  std::array<uint32_t, kCapacity + 1> bounds;
  size_t count;
};

}  // namespace headrace
