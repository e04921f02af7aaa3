#include "headrace/loader/scan/byte_line.h"

#include <algorithm>

#include "headrace/base/random.h"

namespace headrace {
namespace {

// Two lanes that share a file which cannot be split both read all of it. A border moves by up to this part of a share
// to spare them that.
constexpr int64_t kMostShiftDivisor = 16;
constexpr int64_t kLeastCutBytes = 16 * kMiB;

}  // namespace

ByteLine::ByteLine(std::vector<ScanExtent> files, std::optional<uint64_t> shuffle_key, int64_t lanes)
    : files_(std::move(files)), lanes_(lanes) {
  if (shuffle_key) Random{*shuffle_key}.shuffle(std::span(files_));
  for (const ScanExtent& file : files_) starts_.push_back(starts_.back() + file.bytes);
}

size_t ByteLine::file_at(Point point) const {
  return std::ranges::upper_bound(starts_, static_cast<int64_t>(point / Stretch::kWhole)) - starts_.begin() - 1;
}

ByteLine::Point ByteLine::border(int64_t lane) const {
  const Point whole = start_of(files_.size());
  const Point even = whole * lane / lanes_;
  const size_t file = file_at(even);
  if (file == files_.size() || files_[file].can_be_split) return even;
  const Point before = even - start_of(file);
  const Point after = start_of(file + 1) - even;
  if (std::min(before, after) > whole / lanes_ / kMostShiftDivisor) return even;
  return start_of(before <= after ? file : file + 1);
}

int64_t ByteLine::bytes_read(int64_t first_lane, int64_t end_lane) const {
  Point first = border(first_lane);
  Point last = border(end_lane);
  if (first == last) return 0;
  if (const size_t file = file_at(first); !files_[file].can_be_split) first = start_of(file);
  if (const size_t file = file_at(last - 1); !files_[file].can_be_split) last = start_of(file + 1);
  return static_cast<int64_t>(last / Stretch::kWhole - first / Stretch::kWhole);
}

std::vector<Stretch> ByteLine::share(int64_t lane, int64_t begin, int64_t end, int64_t least_count) const {
  const Point origin = border(lane);
  const Point length = border(lane + 1) - origin;
  const Point first = origin + length * begin / Stretch::kWhole;
  const Point last = origin + length * end / Stretch::kWhole;
  std::vector<Stretch> stretches;
  for (size_t index = file_at(first); start_of(index) < last; ++index) {
    const ScanExtent& file = files_[index];
    const Point from = std::max(first, start_of(index)) - start_of(index);
    const Point to = std::min(last, start_of(index + 1)) - start_of(index);
    if (from >= to) continue;
    const Point due =
        std::min((to - from) * least_count / (last - first), (to - from) / Stretch::kWhole / kLeastCutBytes);
    const Point cuts = file.can_be_split ? std::max<Point>(due, 1) : 1;
    const auto cut_at = [&](Point cut) { return static_cast<int64_t>((from + (to - from) * cut / cuts) / file.bytes); };
    for (Point cut = 0; cut < cuts; ++cut) {
      if (cut_at(cut) < cut_at(cut + 1)) stretches.push_back({file.file, cut_at(cut), cut_at(cut + 1)});
    }
  }
  return stretches;
}

}  // namespace headrace
