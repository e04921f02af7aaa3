#pragma once

#include <cstdint>
#include <vector>

#include "headrace/base/bytes.h"

// What the formats that are text have in common.
namespace headrace {

inline constexpr std::string_view kUtf8Mark = "\xef\xbb\xbf";

/// The size of UTF-8's mark, if a file starts with it. That of another encoding is an error.
int64_t byte_order_mark_size(Bytes head);

/// Throws if a file's lines end in CR alone, which would make it all one line.
void refuse_lone_returns(Bytes head);

/// RecordFormat::frame for a record on every line. Each has its line feed, but perhaps the file's last.
int64_t frame_lines(Bytes bytes, bool is_end, std::vector<Bytes>& lines);

/// Without LF or CRLF.
inline Bytes without_line_ending(Bytes line) {
  if (!as_text(line).ends_with('\n')) return line;
  return line.first(line.size() - (as_text(line).ends_with("\r\n") ? 2 : 1));
}

/// How many of the first records lie end to end within `most_bytes`: at least one. Work on them stays in the cache.
inline size_t count_adjacent(std::span<const Bytes> records, size_t most_bytes) {
  const uint8_t* start = records[0].data();
  size_t size = records[0].size();
  size_t count = 1;
  while (count < records.size() && records[count].data() == start + size &&
         size + records[count].size() <= most_bytes) {
    size += records[count++].size();
  }
  return count;
}

/// All the bytes of records that lie end to end.
inline Bytes joined(std::span<const Bytes> adjacent) {
  return {adjacent.front().data(), adjacent.back().data() + adjacent.back().size()};
}

int64_t count_line_feeds(Bytes bytes);

/// For each of the records, which lie in `bytes` in order, the line feeds before it.
std::vector<uint32_t> count_line_feeds_before(std::span<const Bytes> records, Bytes bytes);

}  // namespace headrace
