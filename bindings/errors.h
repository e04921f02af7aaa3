#pragma once

#include "bindings.h"

namespace headrace::bindings {

/// Throws a `headrace.Error` as the engine's Error, so that it gains a place on its way out, and any other as it is.
[[noreturn]] void throw_for_engine(nb::python_error&& error);

}  // namespace headrace::bindings
