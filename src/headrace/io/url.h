#pragma once

#include <string_view>

#include "headrace/base/bytes.h"

namespace headrace {

/// How many threads should share work that mostly waits for a remote store, such as opening files.
inline constexpr int kRemoteThreads = 64;
/// Large enough that a request's fixed costs vanish, and small enough that a block comes over several connections.
inline constexpr int64_t kLargestRequest = 20 * kMiB;

/// The engine's URLs are only names: they hold no credentials and no query, and are not percent-decoded.
inline bool is_url(std::string_view path) {
  const size_t scheme_end = path.find("://");
  return scheme_end != std::string_view::npos && scheme_end > 0 && path.find('/') > scheme_end;
}

}  // namespace headrace
