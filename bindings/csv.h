#pragma once

#include "headrace/format/format.h"

namespace headrace::bindings {

/// Adds CSV and TSV, whose records `headrace.csv_splitter` cuts into fields.
Formats with_csv(Formats formats);

}  // namespace headrace::bindings
