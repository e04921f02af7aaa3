#include "headrace/format/webdataset/member.h"

#include "headrace/base/error.h"
#include "headrace/format/literal/excerpt.h"

namespace headrace::webdataset {

bool is_metadata(std::string_view path) {
  const std::string_view first = path.substr(0, path.find('/'));
  return first.size() >= 4 && first.starts_with("__") && first.ends_with("__");
}

bool MemberName::read(const tar::Entry& entry) {
  if (entry.kind == tar::Kind::Other) return false;
  path_ = entry.prefix;
  if (!path_.empty()) path_ += '/';
  path_ += entry.name;
  const size_t base = path_.rfind('/') + 1;
  dot_ = path_.find('.', base);
  if (dot_ == std::string::npos || dot_ == base || is_metadata(path_)) return false;
  for (char& letter : std::span(path_).subspan(dot_)) {
    if (letter >= 'A' && letter <= 'Z') letter = static_cast<char>(letter - 'A' + 'a');
  }
  return true;
}

std::string MemberName::quoted() const { return literal::quoted_excerpt(path_); }

}  // namespace headrace::webdataset
