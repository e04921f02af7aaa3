#include "headrace/io/appender.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <climits>
#include <cstring>
#include <system_error>
#include <tuple>
#include <utility>

#include "headrace/io/alignment.h"

namespace headrace::io {
namespace {

std::span<iovec> without_first_bytes(std::span<iovec> parts, size_t count) {
  for (; !parts.empty() && count >= parts[0].iov_len; parts = parts.subspan(1)) count -= parts[0].iov_len;
  if (count > 0) parts[0] = {static_cast<uint8_t*>(parts[0].iov_base) + count, parts[0].iov_len - count};
  return parts;
}

void write_parts(int descriptor, std::span<iovec> parts, int64_t offset) {
  bool may_be_direct = true;
  for (parts = without_first_bytes(parts, 0); !parts.empty();) {
    const int64_t count = TEMP_FAILURE_RETRY(pwritev(descriptor, parts.data(), static_cast<int>(parts.size()), offset));
    // Direct writes must be whole sectors, which the end of a file is not.
    if (count < 0 && errno == EINVAL && std::exchange(may_be_direct, false)) {
      fcntl(descriptor, F_SETFL, 0);
      continue;
    }
    if (count < 0) throw std::system_error(errno, std::generic_category());
    offset += count;
    parts = without_first_bytes(parts, count);
  }
}

void write_part(int descriptor, iovec part, int64_t offset) { write_parts(descriptor, {&part, 1}, offset); }

/// So that little is left for the commit to wait for. Only a hint: fsync reports whatever goes wrong.
void start_write_back(int descriptor, int64_t offset, int64_t size) {
  sync_file_range(descriptor, offset, size, SYNC_FILE_RANGE_WRITE);
}

}  // namespace

Appender::Appender(int descriptor, Caching caching) : descriptor_(descriptor), caching_(caching) {}

Appender::~Appender() {
  // A forked child has no threads to wait for.
  if (!process_.is_current()) std::ignore = direct_writes_.release();
}

void Appender::write_pieces(std::span<const Bytes> pieces) {
  const bool is_direct = caching_ == Caching::Bypass;
  // The page cache holds writes of whole huge pages in huge folios, which are two or three times cheaper to map.
  const int64_t write_bytes = is_direct ? kDirectWriteBytes : kHugePage;
  for (Bytes piece : pieces) {
    while (!piece.empty()) {
      const Bytes part = piece.first(std::min(std::ssize(piece), write_bytes - (size_ - stored_)));
      piece = piece.subspan(part.size());
      // NOLINTNEXTLINE(cppcoreguidelines-pro-type-const-cast): pwritev only reads.
      borrowed_.push_back({const_cast<uint8_t*>(part.data()), part.size()});
      size_ += std::ssize(part);
      if (size_ - stored_ == write_bytes) is_direct ? start_direct_write() : store_through_cache();
      if (borrowed_.size() == IOV_MAX - 1) stage_borrowed_bytes();
    }
  }
  stage_borrowed_bytes();
}

void Appender::finish() {
  if (direct_writes_) wait_for_other_stage();
  const size_t direct_bytes = direct_writes_ ? round_down(static_cast<int64_t>(staged_), kPage) : 0;
  write_part(descriptor_, {stage(), direct_bytes}, stored_);
  write_part(descriptor_, {stage() + direct_bytes, staged_ - direct_bytes},
             stored_ + static_cast<int64_t>(direct_bytes));
}

uint8_t* Appender::stage() { return large_stages_[current_] ? large_stages_[current_].get() : small_stage_.data(); }

void Appender::stage_borrowed_bytes() {
  for (const iovec& part : borrowed_) {
    if (!large_stages_[current_] && staged_ + part.iov_len > small_stage_.size()) {
      large_stages_[current_].reset(system_memory::take(kDirectWriteBytes));
      std::memcpy(stage(), small_stage_.data(), staged_);
    }
    std::memcpy(stage() + staged_, part.iov_base, part.iov_len);
    staged_ += part.iov_len;
  }
  borrowed_.clear();
}

void Appender::store_through_cache() {
  borrowed_.insert(borrowed_.begin(), {stage(), std::exchange(staged_, 0)});
  write_parts(descriptor_, borrowed_, stored_);
  borrowed_.clear();
  if (caching_ != Caching::Only) start_write_back(descriptor_, stored_, size_ - stored_);
  stored_ = size_;
}

void Appender::start_direct_write() {
  stage_borrowed_bytes();
  if (!direct_writes_) {
    // A file system that refuses takes the same writes through its cache.
    fcntl(descriptor_, F_SETFL, O_DIRECT);
    direct_writes_ = std::make_unique<Writes>();
  }
  const iovec part = {stage(), std::exchange(staged_, 0)};
  (*direct_writes_)[current_] = std::async([descriptor = descriptor_, part, offset = std::exchange(stored_, size_)] {
    write_part(descriptor, part, offset);
    start_write_back(descriptor, offset, kDirectWriteBytes);
  });
  wait_for_other_stage();
  current_ = 1 - current_;
}

void Appender::wait_for_other_stage() {
  if (std::future<void>& write = (*direct_writes_)[1 - current_]; write.valid()) write.get();
}

}  // namespace headrace::io
