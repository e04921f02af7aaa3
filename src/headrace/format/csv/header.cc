#include "headrace/format/csv/header.h"

#include <algorithm>
#include <ranges>
#include <set>
#include <utility>

#include "headrace/format/csv/splitter.h"
#include "headrace/format/csv/survey.h"
#include "headrace/format/csv/values.h"
#include "headrace/format/lines.h"
#include "headrace/format/literal/excerpt.h"

namespace headrace::csv {
namespace {

std::optional<std::string> setting(const FormatOptions& options, const std::string& name) {
  const auto found = options.settings.find(name);
  return found == options.settings.end() ? std::nullopt : std::optional(found->second);
}

/// Excel writes and obeys a first line such as "sep=;".
std::optional<char> stated_delimiter(std::string_view text) {
  const bool is_stated = text.starts_with("sep=") && text.find_first_of("\r\n") == 5;
  return is_stated ? std::optional(text[4]) : std::nullopt;
}

bool is_number(const std::string& text) {
  const std::string padded = text + std::string(BufferPool::kSlack, '\0');
  return is_number_in(Notation::Plain, as_bytes(padded).first(text.size()));
}

/// The size of the first lines, whatever ends them.
int64_t size_of_lines(std::string_view text, int64_t lines, bool is_whole) {
  size_t size = 0;
  for (int64_t line = 0; line < lines; ++line) {
    const size_t end = text.find_first_of("\r\n", size);
    if (end == std::string_view::npos) {
      if (is_whole) return std::ssize(text);
      fail(ErrorKind::Unsupported, "the lines to skip are longer than ", describe_size(kHeadBytes));
    }
    size = end + (text.substr(end).starts_with("\r\n") ? 2 : 1);
  }
  return static_cast<int64_t>(size);
}

int64_t lines_before(Bytes record, Bytes head) {
  const std::string_view text = as_text({head.data(), record.data()});
  return std::max(std::ranges::count(text, '\n'), std::ranges::count(text, '\r'));
}

void refuse_title(std::span<const Bytes> records, Bytes head, Dialect dialect) {
  const std::optional<size_t> header = find_header_below_title(records, dialect);
  if (!header) return;
  const int64_t lines = lines_before(records[*header], head);
  throw Error(ErrorKind::Usage, concat("it may be a title, since the table seems to start in line ", lines + 1),
              concat("give skip_lines=", lines, " if so, and otherwise header=True"));
}

void refuse_second_header(std::span<const Bytes> rows, Bytes head, const Table& table) {
  if (!starts_with_second_header(rows, table)) return;
  const int64_t lines = lines_before(rows[0], head);
  throw Error(ErrorKind::Usage,
              concat("line ", lines + 1, ": it has words above columns of numbers, so it may hold units or names"),
              concat("give skip_lines=", lines, " if it is the header, skip_lines=", lines + 1,
                     " and the columns' names in header= if it holds units, or header=True if it is a row"));
}

void refuse_what_is_no_header(const std::vector<std::string>& fields) {
  if (const auto number = std::ranges::find_if(fields, is_number); number != fields.end()) {
    throw Error(ErrorKind::Usage, concat("it holds the number ", *number, ", so it may be a row and not a header"),
                "give header=False or the columns' names if it is a row, and otherwise header=True");
  }
  if (2 * std::ranges::count(fields, "") > std::ssize(fields)) {
    throw Error(ErrorKind::Usage, "most of its fields are empty, so it may be a title and not a header",
                "pass over what is above the header with skip_lines=, or give header=True");
  }
}

std::vector<std::string> name_columns(std::vector<std::string> fields, const Settings& settings) {
  if (!settings.has_header) refuse_what_is_no_header(fields);
  if (!settings.has_header.value_or(true)) {
    if (!settings.names.empty() && settings.names.size() != fields.size()) {
      fail(ErrorKind::Usage, "it has ", fields.size(), " fields, but ", settings.names.size(), " columns are named");
    }
    fields = settings.names.empty() ? std::vector<std::string>(fields.size()) : settings.names;
  }
  std::set<std::string_view> seen;
  for (size_t place = 0; place < fields.size(); ++place) {
    std::string& name = fields[place];
    if (name.empty()) name = concat("f", place);
    if (!seen.insert(name).second) corrupt("two columns are named ", literal::quoted_excerpt(name));
  }
  return fields;
}

}  // namespace

Settings::Settings(char usual_delimiter, const FormatOptions& options)
    : usual{.delimiter = usual_delimiter, .has_quotes = setting(options, "quotes") != "false"},
      is_schema_given(options.schema.has_value()) {
  if (const auto given = setting(options, "delimiter")) delimiter = given->at(0);
  if (const auto given = setting(options, "header")) has_header = given == "true";
  if (const auto given = setting(options, "skip_lines")) skipped_lines = std::stoll(*given);
  if (const auto given = setting(options, "decimal")) notation = given == "," ? Notation::Comma : Notation::Point;
  if (const auto given = setting(options, "totals")) keeps_totals = given == "keep";
  if (const auto given = setting(options, "empty_rows")) keeps_empty_rows = given == "keep";
  if (const auto given = setting(options, "names")) {
    for (const auto name : std::views::split(*given, '\0')) names.emplace_back(name.begin(), name.end());
  } else if (options.schema) {
    for (const Field& field : options.schema->fields) names.push_back(field.name);
  }
}

Header read_header(Bytes head, const Settings& settings) {
  constexpr size_t kSurveyedRecords = 100;
  const bool is_whole = std::ssize(head) < kHeadBytes;
  Header header{.table = {.dialect = settings.usual}, .size = byte_order_mark_size(head)};
  const std::optional<char> stated = stated_delimiter(as_text(head.subspan(header.size)));
  const int64_t skipped_lines = std::max<int64_t>(settings.skipped_lines, stated ? 1 : 0);
  header.size += size_of_lines(as_text(head.subspan(header.size)), skipped_lines, is_whole);
  const Bytes rest = head.subspan(header.size);
  Table& table = header.table;
  const std::optional<char> known = settings.delimiter ? settings.delimiter : stated;
  table.dialect.delimiter =
      known ? *known : guess_delimiter(rest, settings.usual, !settings.has_header.value_or(false));
  table.dialect.is_padded = has_padding(rest, table.dialect);

  const std::vector<Bytes> records = first_records(rest, is_whole, table.dialect, kSurveyedRecords);
  if (records.empty() && is_whole) return header;
  if (records.empty()) fail(ErrorKind::Unsupported, "its first line is longer than ", describe_size(kHeadBytes));
  const auto read_names = [&] {
    if (!settings.has_header) refuse_title(records, head, table.dialect);
    return name_columns(split_record(records[0], table.dialect), settings);
  };
  table.names = at_place(read_names, "line ", lines_before(records[0], head) + 1);
  const bool has_header = settings.has_header.value_or(true);
  const auto rows = std::span(records).subspan(has_header ? 1 : 0);
  if (!settings.has_header) refuse_second_header(rows, head, table);
  table.notation = settings.notation ? *settings.notation : find_notation(rows, table);
  header.size = records[0].data() - head.data() + (has_header ? std::ssize(records[0]) : 0);
  return header;
}

}  // namespace headrace::csv
