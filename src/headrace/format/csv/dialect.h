#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "headrace/base/bytes.h"

// Where the records of a CSV file end. As in RFC 4180 and pyarrow, a quote opens only at the start of a field, two
// stand for one inside it, and LF, CRLF or CR outside quotes ends the record.
namespace headrace::csv {

struct Dialect {
  char delimiter = ',';
  bool has_quotes = true;
};

/// As RecordFormat::frame. Each record has its line ending, and blank lines are none.
int64_t frame_records(Bytes bytes, bool is_end, Dialect dialect, std::vector<Bytes>& records);

/// Throws if the record is not UTF-8, or has quotes that a splitter would drop without a word.
void check_record(Bytes record, Dialect dialect);

/// The likeliest of comma, tab, semicolon and bar, from a file's first lines.
char guess_delimiter(std::string_view head, Dialect usual);

}  // namespace headrace::csv
