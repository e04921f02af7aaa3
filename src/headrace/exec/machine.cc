#include "headrace/exec/machine.h"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <thread>

#include "headrace/exec/control_groups.h"

namespace headrace {
namespace {

// Reading them takes longer than reading a small file does.
const GroupLimits& group_limits() {
  static const GroupLimits limits = read_group_limits();
  return limits;
}

}  // namespace

int available_cores() {
  cpu_set_t mask;
  const int64_t cores =
      sched_getaffinity(0, sizeof mask, &mask) == 0 ? CPU_COUNT(&mask) : std::thread::hardware_concurrency();
  return static_cast<int>(std::clamp<int64_t>(cores, 1, group_limits().cores));
}

int64_t available_memory() {
  return std::min<int64_t>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE), group_limits().memory);
}

}  // namespace headrace
