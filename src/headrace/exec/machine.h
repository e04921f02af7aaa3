#pragma once

#include <cstdint>

// What this process may really use, which in a container is less than the machine has.
namespace headrace {

/// Bounded by the affinity mask and the control group's quota.
int available_cores();

/// Bounded by the control group's limit.
int64_t available_memory();

}  // namespace headrace
