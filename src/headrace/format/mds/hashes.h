#pragma once

#include <functional>
#include <span>
#include <string>
#include <string_view>

#include "headrace/base/buffer.h"

namespace headrace::mds {

/// Gives a file's bytes piece by piece, and then an empty buffer.
using NextPiece = std::function<Buffer()>;

/// Gives the hexadecimal digest by one of the cryptographic hashes, which the engine leaves to another library.
/// Thread-safe.
using HashLibrary = std::function<std::string(std::string_view algorithm, const NextPiece& next)>;

/// Every hash that an index may name, cheapest first. Without a library, only the xxHash family.
std::span<const std::string_view> hash_algorithms(const HashLibrary& library);

/// The algorithm is one of those.
std::string hex_digest(std::string_view algorithm, const NextPiece& next, const HashLibrary& library);

}  // namespace headrace::mds
