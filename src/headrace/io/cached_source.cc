#include "headrace/io/cached_source.h"

#include <utility>

#include "headrace/io/alignment.h"

namespace headrace::io {
namespace {

constexpr int64_t kLeastReadThatUnmaps = 128 * kKiB;

// Takes the page faults here, so that they do not fall on the training loop. MADV_POPULATE_READ walks every page, and
// measured slower.
void fault_in(Bytes bytes, const MappedFile& file, size_t fault_bytes) {
  const volatile uint8_t* data = bytes.data();
  for (size_t offset = 0; offset < bytes.size();) {
    data[offset];
    if (file.is_torn()) file.check();
    offset += fault_bytes - reinterpret_cast<uintptr_t>(data + offset) % fault_bytes;
  }
}

}  // namespace

CachedSource::CachedSource(std::shared_ptr<const FileHandle> file, Window window, std::unique_ptr<ReadAhead> read_ahead)
    : file_(std::move(file)), window_(std::move(window)), read_ahead_(std::move(read_ahead)) {}

Buffer CachedSource::read(ByteRange range) {
  file_->check_holds(range);
  const bool is_in_place = range.size > 0 && window_.range.contains(range) &&
                           (window_.mapped == nullptr || MappedReading::admit(*window_.mapped));
  Buffer buffer = is_in_place
                      ? Buffer({window_.data, window_.data.get() + (range.offset - window_.range.offset)}, range.size)
                      : allocate_like_file(*file_->options().pool, range);
  // A little more than is read: enough to keep up, and never so much at once that the loop waits for this thread.
  if (window_.mapper != nullptr && range.size >= kLeastReadThatUnmaps) window_.mapper->unmap_dropped(range.size);
  // The wait for read-ahead is where a cold read meets the disk, so it is part of the request's latency.
  file_->count_request(range, [&] {
    if (read_ahead_) read_ahead_->before_reading(range);
    if (!is_in_place) {
      file_->copy(range, buffer.data());
    } else if (window_.mapped != nullptr) {
      fault_in(buffer.bytes(), *window_.mapped, window_.fault_bytes);
    }
  });
  return buffer;
}

void CachedSource::will_read(ByteRange range) {
  if (read_ahead_) read_ahead_->will_read(range);
}

bool CachedSource::is_in_page_cache(const ByteSource& source) {
  const auto* cached = dynamic_cast<const CachedSource*>(&source);
  return cached != nullptr && !cached->read_ahead_ && (!cached->window_.data || cached->window_.mapped != nullptr);
}

Window CachedSource::mapping_of(const ByteSource& source) {
  const auto* cached = dynamic_cast<const CachedSource*>(&source);
  return cached != nullptr && cached->window_.mapped != nullptr ? cached->window_ : Window();
}

}  // namespace headrace::io
