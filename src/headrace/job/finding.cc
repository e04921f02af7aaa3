#include "headrace/job/finding.h"

#include <array>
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

Finding to_finding_in_records(std::string message, const std::string& file) {
  const std::string cause = to_finding(message, file).cause;
  const bool has_place =
      cause.starts_with("line ") || cause.starts_with("record ") || cause.starts_with("the line at ");
  const std::array<std::string, 1> place = {cause.substr(0, has_place ? cause.find(": ") : 0)};
  return to_finding(std::move(message), file, place);
}

}  // namespace headrace
