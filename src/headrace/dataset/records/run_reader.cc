#include "headrace/dataset/records/run_reader.h"

#include <algorithm>

#include "headrace/base/limits.h"
#include "headrace/format/lines.h"

namespace headrace {
namespace {

// What is read past a portion's end, in the hope that its last record ends there. It follows the records: too
// much is framed twice, and too little has the whole portion copied and framed again.
constexpr int64_t kFirstMarginBytes = 64 * kKiB;
constexpr int64_t kLeastMarginBytes = 8 * kKiB;

}  // namespace

RunReader::RunReader(const RecordFile& file, Fetching fetching)
    : file_(file), stream_(file.bytes(), file.wrapping(), fetching), margin_(kFirstMarginBytes) {}

std::optional<RecordRun> RunReader::next() {
  const int64_t portion_end = (portions_ + 1) * kPortionBytes;
  if (portions_ == 0) {
    read_up_to(portion_end + margin_);
    position_ = file_.start();
    lines_ = count_line_feeds(window_.bytes().first(position_));
  }
  if (has_read_all_ && position_ == window_end()) return std::nullopt;
  ++portions_;
  RecordRun run{.offset = position_, .lines_before = lines_, .records_before = records_};
  if (position_ >= portion_end) return run;

  // Doubling the margin keeps the time for a long record linear.
  int64_t framed_to = 0;
  for (int64_t margin = margin_;; margin *= 2) {
    read_up_to(portion_end + margin);
    framed_to = frame(run, portion_end, std::min(portion_end + margin, window_end()));
    if (framed_to >= portion_end || (has_read_all_ && framed_to == window_end())) break;
  }
  while (!run.records.empty() && run.offset_of(run.records.back()) >= portion_end) {
    framed_to = run.offset_of(run.records.back());
    run.records.pop_back();
  }
  run.bytes.shrink(framed_to - position_);
  position_ = framed_to;
  records_ += std::ssize(run.records);
  margin_ =
      std::clamp(std::max(2 * (framed_to - portion_end), margin_ - margin_ / 4), kLeastMarginBytes, kPortionBytes);
  if (file_.format().is_text()) {
    run.line_feeds = count_line_feeds(run.bytes.bytes());
    lines_ += *run.line_feeds;
  }
  return run;
}

int64_t RunReader::frame(RecordRun& run, int64_t portion_end, int64_t end) {
  run.bytes = window_.slice(position_ - window_offset_, end - position_);
  run.is_mapped = is_window_mapped_;
  run.records.clear();
  const bool is_end = has_read_all_ && end == window_end();
  try {
    const int64_t framed_to = position_ + file_.format().frame(run.bytes.bytes(), is_end, run.records);
    limits::kRecordBytes.check_so_far(end - framed_to);
    return is_end ? end : framed_to;
  } catch (Error& error) {
    // A fault in the next portion is met again there.
    const int64_t good_to =
        run.records.empty() ? 0 : run.offset_of(run.records.back()) + std::ssize(run.records.back());
    if (good_to >= portion_end) return good_to;
    add_place_after(file_, run, error);
    throw;
  }
}

void RunReader::read_up_to(int64_t end) {
  if (has_read_all_ || end <= window_end()) return;
  const ByteRange stored{position_, std::max<int64_t>(std::min(end, file_.bytes()->size()) - position_, 0)};
  Buffer window = stream_.read_in_place(stored);
  is_window_mapped_ = !window.empty();
  if (window.empty()) window = stream_.read_from_page_cache(stored);
  window_ = window.empty() ? copy_up_to(end) : std::move(window);
  window_offset_ = position_;
  has_read_all_ = window_end() < end;
}

Buffer RunReader::copy_up_to(int64_t end) {
  const int64_t kept = window_end() - position_;
  Buffer window = file_.pool().allocate(end - position_);
  copy_bytes(window.data(), window_.data() + (position_ - window_offset_), kept);
  const int64_t added = stream_.read({window.data() + kept, window.data() + window.size()});
  window.shrink(kept + added);
  return window;
}

}  // namespace headrace
