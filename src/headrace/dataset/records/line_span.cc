#include "headrace/dataset/records/line_span.h"

#include <algorithm>

#include "headrace/base/growing_buffer.h"
#include "headrace/base/limits.h"
#include "headrace/io/cached_source.h"

namespace headrace {
namespace {

// What is read past a range's end, in the hope that its last line ends there. A neighbour reads it again.
constexpr int64_t kLineMarginBytes = 16 * kKiB;
constexpr int64_t kLongestStep = 8 * kMiB;

}  // namespace

ByteRange LineSpan::with_margins(ByteRange range, int64_t file_bytes) {
  // The byte before says whether a line starts at the first.
  const int64_t start = std::max<int64_t>(range.offset - 1, 0);
  return {start, std::min(range.end() + kLineMarginBytes, file_bytes) - start};
}

LineSpan::LineSpan(std::shared_ptr<const RecordFile> file, ByteRange range, NextUse next_use)
    : file_(std::move(file)),
      next_use_(next_use),
      fetched_(with_margins(range, file_->bytes()->size())),
      source_(file_->bytes()->fetch({fetched_}, fetched_.size, next_use)),
      is_in_page_cache_(io::CachedSource::is_in_page_cache(*source_)) {}

RecordRun LineSpan::read(ByteRange part) const {
  constexpr size_t kNone = std::string_view::npos;
  if (part.end() <= file_->start() || part.size == 0) return {};
  const ByteRange range = with_margins(part, file_->bytes()->size());
  const Buffer stored = source_->read(range);
  const std::string_view text = as_text(stored.bytes());
  const auto last = static_cast<size_t>(part.end() - 1 - range.offset);

  int64_t start = file_->start() - range.offset;
  if (part.offset > file_->start()) {
    const size_t line_feed = text.substr(0, last).find('\n');
    if (line_feed == kNone) return {};
    start = static_cast<int64_t>(line_feed) + 1;
  }
  RecordRun run{.offset = range.offset + start};
  if (const size_t line_feed = text.find('\n', last); line_feed == kNone) {
    run.bytes = with_rest_of_line(stored.bytes().subspan(start), range.end());
  } else {
    const int64_t end = static_cast<int64_t>(line_feed) + 1;
    run.bytes = stored.slice(start, end - start);
    // A download or a direct read may end where the bytes do.
    if (!is_in_page_cache_ && end + BufferPool::kSlack > stored.size())
      run.bytes = file_->pool().copy(run.bytes.bytes());
  }
  frame_whole(*file_, run);
  return run;
}

Buffer LineSpan::with_rest_of_line(Bytes begun, int64_t offset) const {
  const int64_t start = offset - std::ssize(begun);
  const int64_t line_offset = start + static_cast<int64_t>(as_text(begun).rfind('\n') + 1);
  if (is_in_page_cache_) {
    // Where it is mapped, that copies nothing.
    return source_->read({start, read_line_on(line_offset, offset, [](Bytes /*piece*/) {}) - start});
  }
  GrowingBuffer joined(file_->pool());
  joined.plan(std::ssize(begun) + 4 * kLineMarginBytes);
  joined.append(begun.data(), std::ssize(begun));
  read_line_on(line_offset, offset, [&](Bytes piece) { joined.append(piece.data(), std::ssize(piece)); });
  return joined.finish();
}

int64_t LineSpan::read_line_on(int64_t line_offset, int64_t offset, const std::function<void(Bytes)>& take) const {
  File& file = *file_->bytes();
  for (int64_t step = 4 * kLineMarginBytes; offset < file.size(); step = std::min(2 * step, kLongestStep)) {
    at_place([&] { limits::kRecordBytes.check_so_far(offset - line_offset); }, "the line at byte ", line_offset);
    const bool is_fetched = offset < fetched_.end();
    const ByteRange range{offset, std::min(step, (is_fetched ? fetched_.end() : file.size()) - offset)};
    const Buffer piece = (is_fetched ? source_ : file.fetch({range}, range.size, next_use_))->read(range);
    if (const size_t line_feed = as_text(piece.bytes()).find('\n'); line_feed != std::string_view::npos) {
      take(piece.bytes().first(line_feed + 1));
      return offset + static_cast<int64_t>(line_feed) + 1;
    }
    take(piece.bytes());
    offset = range.end();
  }
  return offset;
}

}  // namespace headrace
