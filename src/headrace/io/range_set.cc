#include "headrace/io/range_set.h"

#include <algorithm>

#include "headrace/io/alignment.h"

namespace headrace::io {

RangeSet::RangeSet(std::vector<ByteRange> ranges, int64_t file_size) : file_size_(file_size) {
  if (!std::ranges::is_sorted(ranges, {}, &ByteRange::offset)) std::ranges::sort(ranges, {}, &ByteRange::offset);
  ranges_.reserve(ranges.size());
  for (const ByteRange range : ranges) {
    if (range.size > 0 && range.fits(file_size)) append(range, false);
  }
}

void RangeSet::append(ByteRange range, bool join_if_touching) {
  if (ranges_.empty() || range.offset >= ranges_.back().end() + (join_if_touching ? 1 : 0)) {
    ranges_.push_back({.offset = range.offset, .size = 0});
  }
  const int64_t added = std::max<int64_t>(range.end() - ranges_.back().end(), 0);
  ranges_.back().size += added;
  bytes_ += added;
}

RangeSet RangeSet::aligned(int64_t alignment) const {
  RangeSet widened({}, file_size_);
  for (const ByteRange range : ranges_) widened.append(widen(range, alignment, file_size_), true);
  return widened;
}

ByteRange RangeSet::hull() const {
  if (ranges_.empty()) return {};
  return {.offset = ranges_.front().offset, .size = ranges_.back().end() - ranges_.front().offset};
}

const ByteRange* RangeSet::find(int64_t offset) const {
  const auto found = std::ranges::upper_bound(ranges_, offset, {}, &ByteRange::end);
  return found != ranges_.end() && found->offset <= offset ? &*found : nullptr;
}

}  // namespace headrace::io
