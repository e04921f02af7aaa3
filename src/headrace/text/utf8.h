#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

// Everything in this layer takes valid UTF-8, and positions that lie between characters.
namespace headrace {

struct Character {
  char32_t code;
  uint32_t size;
};

inline uint8_t byte_at(std::string_view text, size_t at) { return static_cast<uint8_t>(text[at]); }

constexpr bool is_continuation(uint8_t byte) { return (byte & 0xc0) == 0x80; }

constexpr uint32_t character_size(uint8_t lead) {
  if (lead < 0x80) return 1;
  return 2 + static_cast<uint32_t>(lead >= 0xe0) + static_cast<uint32_t>(lead >= 0xf0);
}

inline Character character_at(std::string_view text, size_t at) {
  const char32_t lead = byte_at(text, at);
  const auto next = [&](size_t index) { return char32_t{byte_at(text, at + index)} & 0x3f; };
  if (lead < 0x80) return {lead, 1};
  if (lead < 0xe0) return {(lead & 0x1f) << 6 | next(1), 2};
  if (lead < 0xf0) return {(lead & 0x0f) << 12 | next(1) << 6 | next(2), 3};
  return {(lead & 0x07) << 18 | next(1) << 12 | next(2) << 6 | next(3), 4};
}

/// Where the character that ends at `end` starts.
inline size_t previous_character(std::string_view text, size_t end) {
  size_t start = end - 1;
  while (is_continuation(byte_at(text, start))) --start;
  return start;
}

}  // namespace headrace
