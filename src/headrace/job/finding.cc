#include "headrace/job/finding.h"

#include <utility>

#include "headrace/base/error.h"

namespace headrace {

Finding to_finding(std::string message, const std::string& file, std::span<const std::string> places) {
  Finding finding{.file = file, .place = {}, .cause = std::move(message)};
  const auto take_off = [&](const std::string& place) {
    const std::string prefix = concat(place, ": ");
    const bool is_there = finding.cause.starts_with(prefix);
    if (is_there) finding.cause.erase(0, prefix.size());
    return is_there;
  };
  take_off(file);
  for (const std::string& place : places) {
    if (take_off(place)) finding.place += concat(finding.place.empty() ? "" : ": ", place);
  }
  return finding;
}

}  // namespace headrace
