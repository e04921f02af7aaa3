#include "headrace/exec/machine.h"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <string>
#include <thread>
#include <vector>

#include "headrace/base/bytes.h"

namespace headrace {
namespace {

constexpr const char* kControlGroups = "/sys/fs/cgroup";

/// This process's version 2 control group and its ancestors, any of which may set a limit.
std::vector<std::filesystem::path> control_groups() {
  std::vector<std::filesystem::path> groups{kControlGroups};
  std::ifstream membership("/proc/self/cgroup");
  for (std::string line; std::getline(membership, line);) {
    if (!line.starts_with("0::/")) continue;
    for (const auto& name : std::filesystem::path(line.substr(4))) groups.push_back(groups.back() / name);
  }
  return groups;
}

/// Empty if the file is missing, or says "max".
std::vector<int64_t> read_numbers(const std::filesystem::path& path) {
  std::ifstream file(path);
  std::vector<int64_t> numbers;
  for (int64_t number = 0; file >> number && number > 0;) numbers.push_back(number);
  return numbers;
}

}  // namespace

int available_cores() {
  cpu_set_t mask;
  int64_t cores =
      sched_getaffinity(0, sizeof mask, &mask) == 0 ? CPU_COUNT(&mask) : std::thread::hardware_concurrency();
  for (const auto& group : control_groups()) {
    const std::vector<int64_t> quota = read_numbers(group / "cpu.max");
    if (quota.size() == 2) cores = std::min(cores, ceil_div(quota[0], quota[1]));
  }
  const std::filesystem::path version1 = std::filesystem::path(kControlGroups) / "cpu";
  for (const int64_t quota : read_numbers(version1 / "cpu.cfs_quota_us")) {
    for (const int64_t period : read_numbers(version1 / "cpu.cfs_period_us")) {
      cores = std::min(cores, ceil_div(quota, period));
    }
  }
  return static_cast<int>(std::max<int64_t>(cores, 1));
}

int64_t available_memory() {
  int64_t bytes = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
  const auto bound_by = [&bytes](const std::filesystem::path& path) {
    for (const int64_t limit : read_numbers(path)) bytes = std::min(bytes, limit);
  };
  for (const auto& group : control_groups()) bound_by(group / "memory.max");
  bound_by(std::filesystem::path(kControlGroups) / "memory/memory.limit_in_bytes");
  return bytes;
}

}  // namespace headrace
