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

int64_t frame_lines(Bytes bytes, bool is_end, std::vector<Bytes>& lines) {
  const std::string_view text = as_text(bytes);
  size_t start = 0;
  for (size_t end = text.find('\n'); end != std::string_view::npos; end = text.find('\n', start)) {
    lines.push_back(bytes.subspan(start, end + 1 - start));
    start = end + 1;
  }
  if (!is_end) return static_cast<int64_t>(start);
  if (start < bytes.size()) lines.push_back(bytes.subspan(start));
  return std::ssize(bytes);
}

}  // namespace headrace
