#pragma once

#include "bindings.h"

namespace headrace::bindings {

void bind_row_builder(nb::module_& module);

}  // namespace headrace::bindings
