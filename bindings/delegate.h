#pragma once

#include <memory>

#include "headrace/format/format.h"
#include "headrace/format/mds/hashes.h"

namespace headrace::bindings {

/// Every format, with pyarrow and `hashlib` for what the engine lacks. They take the GIL by themselves.
Formats python_formats();

/// An mds::HashLibrary over Python's `hashlib`, which hashes without the GIL. It takes the GIL by itself.
std::string hashlib_digest(std::string_view algorithm, const mds::NextPiece& next);

}  // namespace headrace::bindings
