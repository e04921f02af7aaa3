#pragma once

#include <memory>

#include "bindings.h"
#include "headrace/loader/settings.h"

namespace headrace::bindings {

/// `apply` takes a Batch, and gives pyarrow record batches of this schema.
std::shared_ptr<const View> python_view(nb::object apply, nb::handle schema, uint64_t fingerprint, bool keeps_rows);

}  // namespace headrace::bindings
