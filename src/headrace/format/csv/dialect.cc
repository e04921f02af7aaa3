#include "headrace/format/csv/dialect.h"

#include <algorithm>
#include <memory>
#include <utility>

#include "headrace/base/error.h"
#include "headrace/base/utf8.h"
#include "headrace/format/csv/kernels.h"
#include "headrace/format/literal/excerpt.h"

namespace headrace::csv {
namespace {

constexpr size_t kNowhere = std::string_view::npos;
constexpr const char* kQuoteHint = "if quotes are ordinary characters in this file, give quotes=False";

bool is_blank(Bytes line, char other) {
  for (const char byte : as_text(line)) {  // NOLINT(readability-use-anyofallof): most lines end it at once.
    if (byte != other && byte != ' ' && byte != '\r' && byte != '\n') return false;
  }
  return true;
}

bool ends_field(char byte, Dialect dialect) { return byte == dialect.delimiter || byte == '\n' || byte == '\r'; }

bool opens_field(std::string_view text, size_t quote, Dialect dialect) {
  if (dialect.is_padded && quote > 1 && text[quote - 1] == ' ') return text[quote - 2] == dialect.delimiter;
  return quote == 0 || ends_field(text[quote - 1], dialect);
}

size_t closing_quote(std::string_view text, size_t opening) {
  size_t quote = text.find('"', opening + 1);
  while (quote != kNowhere && text.substr(quote + 1).starts_with('"')) quote = text.find('"', quote + 2);
  return quote;
}

/// Stops early once it has `enough` records. Lines of only spaces and `blank` are none.
int64_t frame_some(Bytes bytes, bool is_end, Dialect dialect, char blank, size_t enough, std::vector<Bytes>& records) {
  MarkSearch search{.text = bytes, .dialect = dialect};
  const auto marks = std::make_unique_for_overwrite<uint32_t[]>(search.room());  // NOLINT(*-avoid-c-arrays)
  size_t start = 0;
  while (!search.is_done()) {
    for (const size_t mark : std::span(marks.get(), search.next_line_ends(marks.get()))) {
      // An LF may follow the last CR.
      if (bytes[mark] == '\r' && (mark + 1 == bytes.size() || bytes[mark + 1] == '\n')) continue;
      if (!is_blank(bytes.subspan(start, mark + 1 - start), blank))
        records.emplace_back(&bytes[start], mark + 1 - start);
      start = mark + 1;
    }
    if (records.size() >= enough) return static_cast<int64_t>(start);
  }
  if (!is_end) return static_cast<int64_t>(start);
  if (!is_blank(bytes.subspan(start), blank)) records.push_back(bytes.subspan(start));
  return std::ssize(bytes);
}

}  // namespace

int64_t frame_records(Bytes bytes, bool is_end, Dialect dialect, std::vector<Bytes>& records) {
  if (bytes.size() >= UINT32_MAX) fail(ErrorKind::Unsupported, "a block of its records is longer than 4 GiB");
  return frame_some(bytes, is_end, dialect, ' ', SIZE_MAX, records);
}

bool is_empty_row(Bytes record, Dialect dialect) { return is_blank(record, dialect.delimiter); }

std::vector<Bytes> first_records(Bytes head, bool is_end, Dialect dialect, size_t most) {
  std::vector<Bytes> records;
  frame_some(head, is_end, dialect, dialect.delimiter, most, records);
  records.resize(std::min(records.size(), most));
  return records;
}

size_t count_fields(Bytes record, Dialect dialect) {
  MarkSearch search{.text = without_ending(record), .dialect = dialect};
  std::vector<uint32_t> marks(search.room());
  size_t fields = 1;
  while (!search.is_done()) fields += search.next_field_ends(marks.data()) - marks.data();
  return fields;
}

void check_record(Bytes record, Dialect dialect) {
  const std::string_view text = as_text(record);
  if (!is_utf8(text)) {
    throw Error(ErrorKind::Corrupt, concat("byte ", valid_utf8_size(text) + 1, ": the text is not valid UTF-8"),
                "save the file as UTF-8; in Excel, as \"CSV UTF-8\"");
  }
  if (!dialect.has_quotes) return;
  for (size_t quote = text.find('"'); quote != kNowhere; quote = text.find('"', quote + 1)) {
    if (!opens_field(text, quote, dialect)) continue;
    const size_t opening = std::exchange(quote, closing_quote(text, quote));
    if (quote != kNowhere && (quote + 1 == text.size() || ends_field(text[quote + 1], dialect))) continue;
    throw Error(ErrorKind::Corrupt,
                concat("the field `", literal::excerpt(record.subspan(opening)), "` ",
                       quote == kNowhere ? "has no closing quote" : "goes on after its closing quote"),
                kQuoteHint);
  }
}

}  // namespace headrace::csv
