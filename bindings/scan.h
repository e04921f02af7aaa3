#pragma once

#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include "headrace/dataset/scanner.h"

namespace headrace::bindings {

/// Each is a file, and the two borders.
using PythonStretches = std::vector<std::tuple<size_t, int64_t, int64_t>>;

std::vector<Stretch> to_stretches(const PythonStretches& listed);

}  // namespace headrace::bindings
