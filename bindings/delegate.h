#pragma once

#include <memory>

#include "headrace/format/parquet/delegate.h"

namespace headrace::bindings {

/// Reads through `headrace.parquet_delegate`, which it imports on first use. It takes the GIL by itself.
std::shared_ptr<const parquet::Delegate> pyarrow_delegate();

}  // namespace headrace::bindings
