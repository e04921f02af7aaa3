#include "headrace/dedup/spill.h"

#include <algorithm>

namespace headrace::dedup {

void RunWriter::make_room(size_t size) {
  constexpr size_t kBufferBytes = 512 * kKiB;
  finish();
  buffer_.resize(std::max(size, kBufferBytes));
}

ByteRange RunWriter::finish() {
  if (used_ > 0) sink_.write({buffer_.data(), used_});
  used_ = 0;
  return {start_, sink_.size() - start_};
}

SpillReader::SpillReader(Spill& spill, ByteRange run, int64_t entry_bytes, int64_t buffer_bytes)
    : spill_(&spill),
      unread_(run),
      entry_bytes_(entry_bytes),
      buffer_(std::min(round_up(std::max<int64_t>(buffer_bytes, 1), entry_bytes), run.size)),
      position_(buffer_.size()) {}

uint8_t* SpillReader::next() {
  if (position_ == buffer_.size()) {
    if (unread_.size == 0) return nullptr;
    const int64_t size = std::min(std::ssize(buffer_), unread_.size);
    buffer_.resize(size);
    spill_->take({unread_.offset, size}, buffer_.data());
    unread_ = {unread_.offset + size, unread_.size - size};
    position_ = 0;
  }
  uint8_t* entry = &buffer_[position_];
  position_ += entry_bytes_;
  return entry;
}

}  // namespace headrace::dedup
