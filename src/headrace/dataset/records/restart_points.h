#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "headrace/dataset/records/record_file.h"

namespace headrace {

/// The first record of a portion.
struct RestartPoint {
  /// In the decompressed file.
  int64_t offset = 0;
  /// The portion's.
  int64_t rows = 0;

  int64_t portion() const { return offset / kPortionBytes; }
};

/// What counting finds in a file of records. It is kept as the file's notes.
struct RestartPoints {
  /// Of the format's settings, on which the records depend.
  uint64_t settings = 0;
  bool is_compressed = false;
  /// One for each portion that has a record.
  std::vector<RestartPoint> points;

  void add(const RecordRun& run);
  int64_t count_rows() const;

  std::string to_notes() const;
  static RestartPoints from_notes(std::string_view notes);
  /// The same without the points, which is quick.
  static RestartPoints peek(std::string_view notes);
};

uint64_t hash_settings(const FormatOptions& options);

/// Refuses a file whose records are not as many as was said. `expected` may be kUncounted.
void check_record_count(int64_t found, int64_t expected);

}  // namespace headrace
