#include "headrace/format/csv/dialect.h"

#include <simdutf.h>

#include <algorithm>

#include "headrace/base/error.h"
#include "headrace/format/literal/excerpt.h"

namespace headrace::csv {
namespace {

constexpr size_t kNowhere = std::string_view::npos;
constexpr const char* kQuoteHint = "if quotes are ordinary characters in this file, give quotes=False";

/// Finds a byte from ever later positions, and searches no part of the text twice.
class Finder {
 public:
  Finder(std::string_view text, char byte) : text_(text), byte_(byte), found_(text.find(byte)) {}

  size_t from(size_t at) {
    if (found_ < at) found_ = text_.find(byte_, at);
    return found_;
  }

 private:
  std::string_view text_;
  char byte_;
  size_t found_;
};

bool is_blank(std::string_view line) {
  return std::ranges::all_of(line, [](char byte) { return byte == ' ' || byte == '\r'; });
}

bool ends_field(char byte, Dialect dialect) { return byte == dialect.delimiter || byte == '\n' || byte == '\r'; }

bool opens_field(std::string_view text, size_t quote, Dialect dialect) {
  return quote == 0 || ends_field(text[quote - 1], dialect);
}

size_t closing_quote(std::string_view text, size_t opening) {
  size_t quote = text.find('"', opening + 1);
  while (quote != kNowhere && text.substr(quote + 1).starts_with('"')) quote = text.find('"', quote + 2);
  return quote;
}

/// The delimiters outside quotes in each of the first few records.
std::vector<int64_t> count_delimiters(std::string_view head, Dialect dialect) {
  constexpr size_t kRecords = 10;
  std::vector<Bytes> records;
  frame_records(as_bytes(head), true, dialect, records);
  std::vector<int64_t> counts(std::min(records.size(), kRecords));
  for (size_t i = 0; i < counts.size(); ++i) {
    bool is_quoted = false;
    for (const char byte : as_text(records[i])) {
      if (dialect.has_quotes && byte == '"') is_quoted = !is_quoted;
      counts[i] += static_cast<int>(!is_quoted && byte == dialect.delimiter);
    }
  }
  return counts;
}

}  // namespace

int64_t frame_records(Bytes bytes, bool is_end, Dialect dialect, std::vector<Bytes>& records) {
  const std::string_view text = as_text(bytes);
  Finder feeds(text, '\n');
  Finder returns(text, '\r');
  Finder quotes(dialect.has_quotes ? text : "", '"');
  size_t start = 0;
  for (size_t at = 0;;) {
    const size_t ending = std::min(feeds.from(at), returns.from(at));
    if (const size_t quote = quotes.from(at); quote < ending) {
      const size_t last = opens_field(text, quote, dialect) ? closing_quote(text, quote) : quote;
      if (last == kNowhere) break;
      at = last + 1;
      continue;
    }
    // An LF may follow the last CR.
    if (ending == kNowhere || text.substr(ending) == "\r") break;
    at = ending + (text.substr(ending).starts_with("\r\n") ? 2 : 1);
    if (!is_blank(text.substr(start, ending - start))) records.push_back(bytes.subspan(start, at - start));
    start = at;
  }
  if (!is_end) return static_cast<int64_t>(start);
  if (!is_blank(text.substr(start))) records.push_back(bytes.subspan(start));
  return std::ssize(bytes);
}

void check_record(Bytes record, Dialect dialect) {
  const std::string_view text = as_text(record);
  if (!simdutf::validate_utf8(text.data(), text.size())) {
    const size_t valid = simdutf::validate_utf8_with_errors(text.data(), text.size()).count;
    throw Error(ErrorKind::Corrupt, concat("byte ", valid + 1, ": the text is not valid UTF-8"),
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

char guess_delimiter(std::string_view head, Dialect usual) {
  char best = usual.delimiter;
  // The first record decides. If it has none, as a title has not, then one that all the last records share.
  std::pair<int64_t, int64_t> best_counts;
  for (const char delimiter : {usual.delimiter, ',', '\t', ';', '|'}) {
    const std::vector<int64_t> counts = count_delimiters(head, {delimiter, usual.has_quotes});
    if (counts.empty()) break;
    const auto later = std::span(counts).subspan(counts.size() / 2);
    const bool is_steady = later.size() > 1 && std::ranges::count(later, later[0]) == std::ssize(later);
    if (const std::pair found(counts[0], is_steady ? later[0] : 0); found > best_counts) {
      best = delimiter;
      best_counts = found;
    }
  }
  return best;
}

}  // namespace headrace::csv
