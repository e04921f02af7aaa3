#include "headrace/job/spill_file.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>

#include "headrace/base/error.h"

namespace headrace {

SpillFile::~SpillFile() {
  if (descriptor_ >= 0) close(descriptor_);
}

void SpillFile::fail_to(std::string_view action) const {
  const int code = errno;
  fail_system(concat(folder_, ": cannot ", action, " a temporary file"), code);
}

void SpillFile::write_pieces(std::span<const Bytes> pieces) {
  if (descriptor_ < 0) {
    // Network file systems have no O_TMPFILE.
    std::string path = folder_ + "/headrace-spill-XXXXXX";
    descriptor_ = mkostemp(path.data(), O_CLOEXEC);
    if (descriptor_ < 0) fail_to("create");
    unlink(path.c_str());
  }
  for (Bytes piece : pieces) {
    while (!piece.empty()) {
      const ssize_t written = pwrite(descriptor_, piece.data(), piece.size(), size_);
      if (written < 0 && errno == EINTR) continue;
      if (written < 0) fail_to("write");
      piece = piece.subspan(written);
      size_ += written;
    }
  }
}

void SpillFile::take(ByteRange range, uint8_t* into) {
  for (int64_t done = 0; done < range.size;) {
    const ssize_t count = pread(descriptor_, into + done, range.size - done, range.offset + done);
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) fail_to("read");
    if (count == 0) fail(ErrorKind::Io, folder_, ": a temporary file was cut short");
    done += count;
  }
  // Where this is not supported, the space is freed at the end.
  constexpr int64_t kWorthFreeing = 256 * kKiB;
  if (range.size >= kWorthFreeing) {
    fallocate(descriptor_, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, range.offset, range.size);
  }
}

}  // namespace headrace
