#include "headrace/io/descriptor.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>

#include "headrace/base/error.h"

namespace headrace::io {
namespace {

int64_t modified_nanoseconds(const struct stat& status) {
  constexpr uint64_t kPerSecond = 1'000'000'000;
  // Unsigned, so that an absurd date wraps.
  return static_cast<int64_t>(static_cast<uint64_t>(status.st_mtim.tv_sec) * kPerSecond + status.st_mtim.tv_nsec);
}

void check_status(const struct stat& status, const FileStatus& expected) {
  if (S_ISDIR(status.st_mode)) fail_system("read", EISDIR);
  if (!S_ISREG(status.st_mode)) {
    throw Error(ErrorKind::Io, "it is a pipe, socket or device, not a regular file", "save its data to a file first");
  }
  if (status.st_size != expected.size)
    fail_changed(concat("it had ", expected.size, " bytes and has ", status.st_size));
  if (modified_nanoseconds(status) != expected.modified_nanoseconds) fail_changed("its modification time differs");
}

int open_checked(const FileStatus& file) {
  // Merely opening a pipe or a device has effects, so look first. O_NONBLOCK covers one that appears in between.
  struct stat status = {};
  if (stat(file.path.c_str(), &status) != 0) fail_system("open", errno);
  check_status(status, file);
  const int number = TEMP_FAILURE_RETRY(open(file.path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY));
  if (number < 0) fail_system("open", errno);
  return number;
}

}  // namespace

std::optional<FileStatus> status_of(const std::string& path) {
  struct stat status = {};
  if (stat(path.c_str(), &status) != 0) {
    if (errno == ENOENT || errno == ENOTDIR || errno == ELOOP) return std::nullopt;
    const int code = errno;
    fail_system(concat("examine ", path), code);
  }
  return FileStatus{
      .path = path,
      .is_directory = S_ISDIR(status.st_mode),
      .size = status.st_size,
      .modified_nanoseconds = modified_nanoseconds(status),
      .identity = concat(status.st_dev, ":", status.st_ino),
  };
}

void fail_changed(std::string_view how) {
  throw Error(ErrorKind::Io, concat("the file changed after the dataset was opened: ", how),
              "open the dataset again once nothing is writing to it");
}

Descriptor::Descriptor(const FileStatus& file, Access access) : number_(open_checked(file)) {
  try {
    check_unchanged(file);
  } catch (...) {
    close(number_);
    throw;
  }
  // Either call also clears O_NONBLOCK, under which io_uring would not wait for the disk.
  if (access == Access::Buffered || fcntl(number_, F_SETFL, O_DIRECT) != 0) fcntl(number_, F_SETFL, 0);
  // The kernel's own read-ahead would bring in columns that nobody selected.
  posix_fadvise(number_, 0, 0, POSIX_FADV_RANDOM);
}

Descriptor::~Descriptor() { close(number_); }

void Descriptor::check_unchanged(const FileStatus& file) const {
  struct stat status = {};
  if (fstat(number_, &status) != 0) fail_system("examine the file", errno);
  check_status(status, file);
}

void Descriptor::read_exactly(ByteRange range, uint8_t* into) const {
  for (int64_t done = 0; done < range.size;) {
    const int64_t count = TEMP_FAILURE_RETRY(pread(number_, into + done, range.size - done, range.offset + done));
    if (count < 0) fail_system("read", errno);
    if (count == 0) fail_changed(concat("it now ends before byte ", range.end()));
    done += count;
  }
}

}  // namespace headrace::io
