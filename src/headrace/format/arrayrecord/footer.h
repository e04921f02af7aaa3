#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "headrace/base/byte_source.h"

namespace headrace::arrayrecord {

/// A chunk of the user's records.
struct Group {
  /// Up to the next, with any padding.
  ByteRange range;
  int64_t records = 0;
  int64_t decoded_bytes = 0;
};

struct Footer {
  std::vector<Group> groups;
  /// As in "group_size:1,transpose:false,zstd:3".
  std::string options;
};

/// From the postscript.
ByteRange find_footer(ByteSource& file);

Footer read_footer(ByteSource& file, ByteRange footer);

/// Without the footer's data where there is a group for each record, and so the footer is large.
int64_t count_records(ByteSource& file, ByteRange footer);

}  // namespace headrace::arrayrecord
