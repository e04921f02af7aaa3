#pragma once

#include "bindings.h"
#include "headrace/column/batch.h"

namespace headrace::bindings {

/// A dictionary for each row, with the values that pyarrow's `to_pylist` gives. pyarrow is called only for the columns
/// that hold more than numbers, booleans, strings, bytes and lists.
nb::list python_rows(const Batch& batch);

}  // namespace headrace::bindings
