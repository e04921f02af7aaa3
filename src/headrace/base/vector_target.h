#pragma once

#include <optional>
#include <string>
#include <vector>

namespace headrace {

/// The instruction sets that the kernels were built for and this CPU has, best first.
std::vector<std::string> vector_targets();

/// Makes every kernel use one of them, or the best again. For tests: call it while no kernel runs.
void force_vector_target(const std::optional<std::string>& name);

}  // namespace headrace
