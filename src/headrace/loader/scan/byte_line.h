#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "headrace/dataset/scanner.h"

namespace headrace {

/// A stream's files end to end, measured in bytes since their rows are not counted, and cut into the lanes' shares.
/// Saved states depend on it.
class ByteLine {
 public:
  ByteLine(std::vector<ScanExtent> files, std::optional<uint64_t> shuffle_key, int64_t lanes);

  int64_t bytes() const { return starts_.back(); }
  int64_t count_files() const { return std::ssize(files_); }
  /// What these lanes read between them.
  int64_t bytes_read(int64_t first_lane, int64_t end_lane) const;

  /// The part of a lane's share from `begin` to `end`, out of Stretch::kWhole. Files that can be split are cut into
  /// about `least_count` stretches, if there would be fewer and they are large.
  std::vector<Stretch> share(int64_t lane, int64_t begin, int64_t end, int64_t least_count) const;

 private:
  /// Bytes times Stretch::kWhole.
  using Point = __int128_t;

  Point start_of(size_t file) const { return Point{starts_[file]} * Stretch::kWhole; }
  /// The last file that starts at or before the point, or one past the last.
  size_t file_at(Point point) const;
  Point border(int64_t lane) const;

  std::vector<ScanExtent> files_;
  std::vector<int64_t> starts_{0};
  int64_t lanes_;
};

}  // namespace headrace
