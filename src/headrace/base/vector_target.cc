#include "headrace/base/vector_target.h"

#include <hwy/targets.h>

#include <algorithm>

#include "headrace/base/error.h"

namespace headrace {
namespace {

// Kept from the first call, since forcing a target hides the others.
const std::vector<int64_t>& usable_targets() {
  static const std::vector<int64_t> targets = hwy::SupportedAndGeneratedTargets();
  return targets;
}

}  // namespace

std::vector<std::string> vector_targets() {
  std::vector<std::string> names;
  for (const int64_t target : usable_targets()) names.emplace_back(hwy::TargetName(target));
  return names;
}

void force_vector_target(const std::optional<std::string>& name) {
  int64_t chosen = 0;
  if (name) {
    const std::vector<std::string> names = vector_targets();
    const auto found = std::ranges::find(names, *name);
    if (found == names.end()) fail(ErrorKind::Usage, "this CPU has no vector target '", *name, "'");
    chosen = usable_targets()[found - names.begin()];
  }
  hwy::SetSupportedTargetsForTest(chosen);
}

}  // namespace headrace
