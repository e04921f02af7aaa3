#pragma once

#include <simdutf.h>

#include <string>
#include <string_view>

#include "headrace/base/error.h"

namespace headrace {

inline std::string decode_base64(std::string_view text) {
  std::string bytes(simdutf::maximal_binary_length_from_base64(text.data(), text.size()), '\0');
  const simdutf::result result = simdutf::base64_to_binary(text.data(), text.size(), bytes.data());
  if (result.error != simdutf::SUCCESS) corrupt("invalid base64");
  bytes.resize(result.count);
  return bytes;
}

}  // namespace headrace
