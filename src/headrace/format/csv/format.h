#pragma once

#include <memory>

#include "headrace/format/csv/splitter.h"
#include "headrace/format/format.h"

namespace headrace::csv {

/// "csv" and "tsv", which differ only in the delimiter that they prefer. Their settings are "delimiter", "quotes" and
/// "header", the last two "true" or "false", and "names", with a zero byte between each two.
Formats make_formats(const std::shared_ptr<const Splitter>& splitter);

}  // namespace headrace::csv
