#include "headrace/token/hugging_face/spelling.h"

#include <charconv>
#include <cmath>

#include "headrace/base/error.h"
#include "headrace/text/utf8.h"

namespace headrace::hugging_face {

std::string decode_byte_level(std::string_view piece) {
  constexpr char32_t kFirstStandIn = 0x100;
  static const std::string invisible = [] {
    std::string bytes;
    for (int byte = 0; byte < 256; ++byte) {
      if (byte <= ' ' || (byte >= 0x7f && byte <= 0xa0) || byte == 0xad) bytes.push_back(static_cast<char>(byte));
    }
    return bytes;
  }();
  std::string bytes;
  for (size_t at = 0; at < piece.size(); at += character_at(piece, at).size) {
    const char32_t code = character_at(piece, at).code;
    const bool is_visible = code > ' ' && (code < 0x7f || (code > 0xa0 && code < kFirstStandIn && code != 0xad));
    if (!is_visible && code - kFirstStandIn >= invisible.size()) return {};
    bytes.push_back(is_visible ? static_cast<char>(code) : invisible[code - kFirstStandIn]);
  }
  return bytes;
}

double read_score(std::string_view number) {
  const bool is_negative = number.starts_with('-');
  uint64_t digits = 0;
  int exponent = 0;
  bool is_fraction = false;
  for (size_t at = is_negative ? 1 : 0; at < number.size(); ++at) {
    if (number[at] == '.') {
      is_fraction = true;
    } else if (number[at] == 'e' || number[at] == 'E') {
      int16_t written = 0;
      std::from_chars(number.begin() + at + (number[at + 1] == '+' ? 2 : 1), number.end(), written);
      exponent += written;
      break;
    } else if (number[at] >= '0' && number[at] <= '9') {
      if (digits >= UINT64_MAX / 10) fail(ErrorKind::Unsupported, "a score of twenty digits");
      digits = digits * 10 + (number[at] - '0');
      exponent -= static_cast<int>(is_fraction);
    }
  }
  // These powers of ten are exact.
  if (std::abs(exponent) > 22) fail(ErrorKind::Unsupported, "the score ", number);
  const double scale = std::pow(10.0, std::abs(exponent));
  const double size = exponent < 0 ? static_cast<double>(digits) / scale : static_cast<double>(digits) * scale;
  return is_negative ? -size : size;
}

}  // namespace headrace::hugging_face
