#pragma once

#include <memory>

#include "headrace/format/format.h"
#include "headrace/format/parquet/delegate.h"

namespace headrace::parquet {

/// The delegate may be null.
std::shared_ptr<const Format> make_format(std::shared_ptr<const Delegate> delegate);

}  // namespace headrace::parquet
