#pragma once

#include <optional>
#include <string>

namespace headrace::io {

/// The share of a file that is in the page cache, from an even sample of its pages. Asking brings none in.
/// Nothing if the kernel does not say, which it does only of files that the caller owns or may write.
std::optional<double> cached_share(const std::string& path);

}  // namespace headrace::io
