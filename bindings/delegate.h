#pragma once

#include <memory>

#include "headrace/format/mds/hashes.h"
#include "headrace/format/parquet/delegate.h"

namespace headrace::bindings {

/// Reads through `headrace.parquet_delegate`, which it imports on first use. It takes the GIL by itself.
std::shared_ptr<const parquet::Delegate> pyarrow_delegate();

/// An mds::HashLibrary over Python's `hashlib`, which hashes without the GIL. It takes the GIL by itself.
std::string hashlib_digest(std::string_view algorithm, const mds::NextPiece& next);

}  // namespace headrace::bindings
