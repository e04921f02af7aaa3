// Notes are a version byte, the settings' hash as a u64, a byte that is 1 for a compressed file, and then for each
// point its distance from the last and its rows, both as u32.
#include "headrace/dataset/records/restart_points.h"

#include "headrace/base/byte_cursor.h"
#include "headrace/base/byte_writing.h"
#include "headrace/base/hash.h"
#include "headrace/format/manifest.h"

namespace headrace {
namespace {

constexpr uint8_t kVersion = 1;
/// Blank lines can put two records further apart than a u32 says. Points without rows then bridge the gap.
constexpr int64_t kLongestDistance = UINT32_MAX;

RestartPoints read_start(ByteCursor& cursor) {
  if (cursor.read<uint8_t>() != kVersion) {
    throw Error(ErrorKind::Unsupported, "its index is of another version", "run `headrace index` again");
  }
  return {.settings = cursor.read<uint64_t>(), .is_compressed = cursor.read<uint8_t>() != 0};
}

}  // namespace

void RestartPoints::add(const RecordRun& run) {
  if (!run.records.empty()) points.push_back({run.offset_of(run.records[0]), std::ssize(run.records)});
}

int64_t RestartPoints::count_rows() const {
  int64_t rows = 0;
  for (const RestartPoint& point : points) rows += point.rows;
  return rows;
}

std::string RestartPoints::to_notes() const {
  std::string notes;
  append_raw(notes, kVersion);
  append_raw(notes, settings);
  append_raw(notes, static_cast<uint8_t>(is_compressed));
  int64_t offset = 0;
  for (const RestartPoint& point : points) {
    for (; point.offset - offset > kLongestDistance; offset += kLongestDistance) {
      append_raw(notes, uint64_t{kLongestDistance});
    }
    append_raw(notes, static_cast<uint32_t>(point.offset - offset));
    append_raw(notes, static_cast<uint32_t>(point.rows));
    offset = point.offset;
  }
  return notes;
}

RestartPoints RestartPoints::from_notes(std::string_view notes) {
  ByteCursor cursor(as_bytes(notes));
  RestartPoints restarts = read_start(cursor);
  for (int64_t offset = 0; cursor.remaining() > 0;) {
    offset += cursor.read<uint32_t>();
    if (const int64_t rows = cursor.read<uint32_t>(); rows > 0) restarts.points.push_back({offset, rows});
  }
  return restarts;
}

RestartPoints RestartPoints::peek(std::string_view notes) {
  ByteCursor cursor(as_bytes(notes));
  return read_start(cursor);
}

uint64_t hash_settings(const FormatOptions& options) {
  uint64_t hash = 0;
  for (const auto& [name, value] : options.settings) {
    // These only permit the rows that there would be.
    if (name == "drop_tail" || ((name == "totals" || name == "empty_rows") && value == "keep")) continue;
    hash = hash_bytes(as_bytes(value), hash_bytes(as_bytes(name), hash));
  }
  return hash;
}

void check_record_count(int64_t found, int64_t expected) {
  if (expected == kUncounted || found == expected) return;
  throw Error(ErrorKind::Corrupt, concat("it holds ", found, " records where ", expected, " were counted"),
              "the file has changed since its index or manifest was written");
}

}  // namespace headrace
