#include "headrace/io/remote_block.h"

#include <algorithm>
#include <utility>

namespace headrace::io {
namespace {

// With less than this, a reader would spend its time on round trips. It is taken only once the block is being read.
constexpr int64_t kLeastBudget = 8 * kMiB;
constexpr int64_t kLeastWindow = 64 * kKiB;
// Enough for the header of a page that is skipped.
constexpr int64_t kSmallestRead = 4 * kKiB;

// Bytes between two ranges are downloaded too if that costs less than a request: always when they are a sixteenth of
// a chunk of 1 MB, and more readily before a small chunk.
constexpr int64_t kGapAlwaysBridged = 60 * kKiB;
constexpr int64_t kSmallStep = 512 * kKiB;

std::vector<ByteRange> merge(const std::vector<ByteRange>& ranges, int64_t spare_bytes) {
  std::vector<ByteRange> merged;
  for (const ByteRange range : ranges) {
    const int64_t gap = merged.empty() ? INT64_MAX : range.offset - merged.back().end();
    if (gap <= std::clamp<int64_t>(spare_bytes, 0, std::max(kGapAlwaysBridged, kSmallStep - range.size))) {
      merged.back().size += gap + range.size;
      spare_bytes -= gap;
    } else {
      merged.push_back(range);
    }
  }
  return merged;
}

// Half of the budget is for what lies ahead of the readers, and half for what they are in the middle of.
int64_t window_of(const RangeSet& block, int64_t budget) {
  return std::max(budget / 2 / std::max<int64_t>(std::ssize(block.ranges()), 1), kLeastWindow);
}

RemoteExtents::Settings with_sizes(RemoteExtents::Settings settings, const RangeSet& block, int64_t budget,
                                   bool is_whole) {
  settings.most_ahead = is_whole ? 0 : window_of(block, budget);
  settings.kept_bytes = is_whole ? INT64_MAX : settings.most_ahead * std::ssize(block.ranges());
  return settings;
}

}  // namespace

RemoteBlock::RemoteBlock(std::shared_ptr<ByteSource> file, std::shared_ptr<RemoteObject> object,
                         RemoteExtents::Settings settings, RangeSet block, int64_t memory_limit)
    : file_(std::move(file)),
      block_(std::move(block)),
      budget_(std::max(memory_limit, kLeastBudget)),
      is_whole_(memory_limit > 0 && block_.bytes() <= budget_),
      extents_(std::move(object), with_sizes(settings, block_, budget_, is_whole_)) {
  // A caller who gives no memory may want only some rows from the middle.
  const int64_t window = std::min(window_of(block_, budget_), memory_limit > 0 ? INT64_MAX : kSmallStep / 2);
  int64_t first_bytes = 0;
  for (ByteRange range : block_.ranges()) {
    if (!is_whole_ && range.size > window) range.size = memory_limit > 0 ? window : kSmallestRead;
    first_ranges_.push_back(range);
    first_bytes += range.size;
  }
  const bool may_start = first_bytes <= memory_limit;
  first_ranges_ = merge(first_ranges_, (may_start ? memory_limit : budget_) - first_bytes);
  if (may_start) start();
}

void RemoteBlock::start() {
  const std::scoped_lock lock(starting_);
  for (const ByteRange range : std::exchange(first_ranges_, {})) extents_.request(range, range);
}

Buffer RemoteBlock::read(ByteRange range) {
  const ByteRange* planned = range.fits(size()) ? block_.find(range.offset) : nullptr;
  if (planned == nullptr) return file_->read(range);
  start();
  const int64_t limit = std::max(planned->end(), range.end());
  return extents_.read(range, {range.offset, std::min(std::max(range.size, kSmallestRead), limit - range.offset)},
                       limit);
}

void RemoteBlock::will_read(ByteRange range) {
  if (is_whole_ || !range.fits(size())) return;
  start();
  extents_.request(range, range);
}

}  // namespace headrace::io
