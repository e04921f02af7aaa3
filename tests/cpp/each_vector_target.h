#pragma once

#include <gtest/gtest.h>

#include <string>

#include "headrace/base/vector_target.h"

namespace headrace {

/// Runs `check` with the kernels forced to each of this CPU's instruction sets in turn.
template <class Check>
void on_each_vector_target(const Check& check) {
  for (const std::string& target : vector_targets()) {
    SCOPED_TRACE(target);
    force_vector_target(target);
    check();
  }
  force_vector_target(std::nullopt);
}

}  // namespace headrace
