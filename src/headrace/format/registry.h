#pragma once

#include <memory>

#include "headrace/format/format.h"
#include "headrace/format/mds/hashes.h"
#include "headrace/format/parquet/delegate.h"

namespace headrace {

/// Every format that the engine reads. Without a delegate, rare Parquet column types are an error.
Formats all_formats(std::shared_ptr<const parquet::Delegate> parquet_delegate = nullptr, mds::HashLibrary hashes = {});

}  // namespace headrace
