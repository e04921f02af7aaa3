#include "headrace/dataset/records/record_file.h"

#include <algorithm>

#include "headrace/dataset/recognition.h"
#include "headrace/dataset/records/file_stream.h"
#include "headrace/format/lines.h"
#include "headrace/io/file_range.h"
#include "headrace/io/url.h"

namespace headrace {
namespace {

// How far into a file its lines are counted for the sake of a message.
constexpr int64_t kMostCountedBytes = 1024 * kMiB;
constexpr int64_t kMostCountedRemoteBytes = 16 * kMiB;

/// A file so small that its head is all of it, which is then not read again.
// NOLINTNEXTLINE(misc-multiple-inheritance): the second base only gives it a pointer to itself.
class HeldFile final : public File, public std::enable_shared_from_this<HeldFile> {
 public:
  explicit HeldFile(Buffer bytes) : bytes_(std::move(bytes)) {}

  int64_t size() const override { return bytes_.size(); }
  Buffer read(ByteRange range) override {
    io::check_range(range, size());
    return bytes_.slice(range.offset, range.size);
  }
  std::shared_ptr<ByteSource> fetch(std::vector<ByteRange> /*ranges*/, int64_t /*memory_limit*/,
                                    NextUse /*next_use*/) override {
    return shared_from_this();
  }

 private:
  Buffer bytes_;
};

/// Whether each record is known to be one line, and each line a record.
bool is_line_by_line(const RecordRun& run) {
  return run.line_feeds == std::ssize(run.records) &&
         std::ranges::all_of(run.records, [](Bytes record) { return as_text(record).ends_with('\n'); });
}

}  // namespace

Wrapping wrapping_of(const RecordFormat& format, Bytes stored_head) {
  // A TFRecord starts with a length and a tar file with a name, which may look like any mark.
  if (format.recognises(stored_head)) return Wrapping::None;
  return recognise_wrapping(stored_head, format.is_text());
}

RecordFile::RecordFile(std::string path, const std::shared_ptr<const Format>& format, std::shared_ptr<File> bytes,
                       BufferPool& pool)
    : path_(std::move(path)), bytes_(std::move(bytes)), pool_(pool), format_(format, format->records()) {
  const Buffer stored_head = read_stored_head(*bytes_);
  // A remote file's cache must hear of its next use.
  if (stored_head.size() == bytes_->size() && !is_url(path_)) bytes_ = std::make_shared<HeldFile>(stored_head);
  refuse_lfs_pointer(stored_head.bytes());
  wrapping_ = wrapping_of(*format_, stored_head.bytes());
  FileStart start =
      format_->read_start(read_decompressed_head(*bytes_, wrapping_, format_->head_bytes(), pool).bytes());
  start_ = start.skipped_bytes;
  if (start.format) format_ = std::move(start.format);
}

bool RecordFile::is_mappable_text() const {
  return wrapping_ == Wrapping::None && format_->is_text() && !is_url(path_);
}

std::string RecordFile::read_header() const {
  if (start_ == 0) return {};
  return std::string(as_text(read_decompressed_head(*bytes_, wrapping_, start_, pool_).bytes()).substr(0, start_));
}

std::optional<int64_t> RecordFile::count_lines_before(int64_t offset) const {
  if (offset > (is_url(path_) ? kMostCountedRemoteBytes : kMostCountedBytes)) return std::nullopt;
  const auto count = [this](ByteRange range) { return count_line_feeds(bytes_->read(range).bytes()); };
  const std::scoped_lock lock(mutex_);
  const int64_t portion = offset / kPortionBytes;
  for (int64_t last = std::ssize(lines_before_portion_) - 1; last < portion; ++last) {
    lines_before_portion_.push_back(lines_before_portion_.back() + count({last * kPortionBytes, kPortionBytes}));
  }
  return lines_before_portion_[portion] + count({portion * kPortionBytes, offset % kPortionBytes});
}

void RecordRun::keep(int64_t first, int64_t end) {
  end = std::clamp<int64_t>(end, 0, std::ssize(records));
  first = std::clamp<int64_t>(first, 0, end);
  records.resize(end);
  records.erase(records.begin(), records.begin() + first);
  if (records_before) *records_before += first;
}

RecordPlaces::RecordPlaces(const RecordFile& file, const RecordRun& run)
    : file_(&file), offset_(run.offset), lines_before_(run.lines_before), records_before_(run.records_before) {
  places_.resize(run.records.size());
  for (size_t i = 0; i < places_.size(); ++i) places_[i].offset = run.records[i].data() - run.bytes.data();
  if (is_line_by_line(run)) {
    for (size_t i = 0; i < places_.size(); ++i) places_[i].line = i;
  } else if (file.format().has_lines()) {
    const uint8_t* counted_to = run.bytes.data();
    int64_t line = 0;
    for (size_t i = 0; i < places_.size(); ++i) {
      const Bytes record = run.records[i];
      if (counted_to < record.data()) line += count_line_feeds({counted_to, record.data()});
      places_[i].line = line;
      // Only the last byte of a line can be a line feed.
      line += static_cast<int>(as_text(record).ends_with('\n'));
      counted_to = record.data() + record.size();
    }
  } else if (file.format().is_text()) {
    const std::vector<uint32_t> lines = count_line_feeds_before(run.records, run.bytes.bytes());
    for (size_t i = 0; i < places_.size(); ++i) places_[i].line = lines[i];
  }
}

std::string RecordPlaces::of(size_t record) const {
  const int64_t offset = offset_ + places_[record].offset;
  if (file_->format().is_text()) {
    if (!lines_before_) lines_before_ = file_->count_lines_before(offset_);
    if (lines_before_) return concat("line ", *lines_before_ + places_[record].line + 1);
    return concat("the line at byte ", offset);
  }
  return concat(records_before_ ? concat("record ", *records_before_ + static_cast<int64_t>(record), ",") : "record",
                " at byte ", offset, file_->wrapping() == Wrapping::None ? "" : " when decompressed");
}

Error RecordPlaces::locate(BadRecord bad) const {
  bad.error.add_place(concat(file_->path(), ": ", of(bad.index)));
  return std::move(bad.error);
}

void add_place_after(const RecordFile& file, RecordRun run, Error& error) {
  const uint8_t* end = run.records.empty() ? run.bytes.data() : run.records.back().data() + run.records.back().size();
  run.records.emplace_back(end, 0);
  error.add_place(RecordPlaces(file, run).of(run.records.size() - 1));
}

void frame_whole(const RecordFile& file, RecordRun& run) {
  try {
    file.format().frame_block(run.bytes.bytes(), run.records);
  } catch (Error& error) {
    add_place_after(file, run, error);
    throw;
  }
}

}  // namespace headrace
