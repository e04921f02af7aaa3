#include "headrace/format/lines.h"

#include "headrace/base/error.h"

namespace headrace {

int64_t byte_order_mark_size(Bytes head) {
  const std::string_view text = as_text(head);
  // Without a mark, UTF-16 shows in a zero beside each of the first letters.
  const auto has_zeros_from = [&](size_t at) { return text.size() >= 4 && text[at] == 0 && text[at + 2] == 0; };
  if (text.starts_with("\xff\xfe") || text.starts_with("\xfe\xff") || has_zeros_from(0) != has_zeros_from(1)) {
    throw Error(ErrorKind::Unsupported, "it is UTF-16 text", "save it as UTF-8, or run `iconv -f UTF-16 -t UTF-8`");
  }
  return text.starts_with(kUtf8Mark) ? std::ssize(kUtf8Mark) : 0;
}

void refuse_lone_returns(Bytes head) {
  const std::string_view text = as_text(head);
  if (text.find('\n') == std::string_view::npos && text.find('\r') != text.rfind('\r')) {
    throw Error(ErrorKind::Unsupported, "its lines end in CR alone", "`tr '\\r' '\\n'` turns those into line feeds");
  }
}

}  // namespace headrace
