#include "headrace/base/base64.h"

#include <simdutf.h>

namespace headrace {

std::optional<std::string> decode_base64(std::string_view text) {
  // The padding is not counted, since mapped text may have lost it by the time it is decoded.
  std::string decoded(text.size() / 4 * 3 + 2, '\0');
  const simdutf::result result = simdutf::base64_to_binary(text.data(), text.size(), decoded.data());
  if (result.error != simdutf::SUCCESS) return std::nullopt;
  decoded.resize(result.count);
  return decoded;
}

}  // namespace headrace
