#include "headrace/base/error.h"

#include <system_error>

namespace headrace {

std::string describe_size(int64_t bytes) {
  const auto in_units = [bytes](int64_t unit) { return (bytes + unit - 1) / unit; };
  if (bytes < 10'000) return concat(bytes, "B");
  if (bytes < 1'000'000) return concat(in_units(1'000), "kB");
  if (bytes < 10'000'000'000) return concat(in_units(1'000'000), "MB");
  return concat(in_units(1'000'000'000), "GB");
}

void fail_system(std::string_view action, int code) {
  fail(ErrorKind::Io, "cannot ", action, ": ", std::generic_category().message(code));
}

}  // namespace headrace
