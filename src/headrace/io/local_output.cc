// Every write but the last is a whole number of huge pages at such an offset. The page cache then holds the file in
// huge folios, which are two or three times cheaper to map than small ones. A direct write takes its
// bytes from huge pages, which the disk gets in few pieces.
#include <fcntl.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <climits>
#include <cstdio>
#include <filesystem>
#include <utility>
#include <vector>

#include "headrace/base/error.h"
#include "headrace/base/process.h"
#include "headrace/io/alignment.h"
#include "headrace/io/output_file.h"

namespace headrace {
namespace {

using io::kHugePage;

// The disk is set to work after this many bytes, so that little is left for the commit to wait for.
constexpr int64_t kWriteBackBytes = kHugePage;
// Nothing is queued behind a direct write, so it has to be long enough to keep the disk busy by itself.
constexpr int64_t kDirectWriteBytes = 8 * kMiB;

// Zero, or the cause of the failure.
int try_syncing(const std::filesystem::path& path) {
  const int descriptor = TEMP_FAILURE_RETRY(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  // Whoever may write in a folder need not be allowed to open it.
  if (descriptor < 0) return errno == EACCES ? 0 : errno;
  const int code = TEMP_FAILURE_RETRY(fsync(descriptor)) == 0 ? 0 : errno;
  close(descriptor);
  // Some file systems cannot sync a folder, and say so with EINVAL.
  return code == EINVAL ? 0 : code;
}

[[noreturn]] void fail_to_write(const std::string& path, std::string_view action, int code) {
  try {
    fail_system(action, code);
  } catch (const Error& error) {
    const std::string hint = code == ENOENT ? "create its folder first" : error.hint();
    throw Error(error.kind(), concat(path, ": ", error.message()), hint);
  }
}

std::span<iovec> without_first_bytes(std::span<iovec> parts, size_t count) {
  for (; !parts.empty() && count >= parts[0].iov_len; parts = parts.subspan(1)) count -= parts[0].iov_len;
  if (count > 0) parts[0] = {static_cast<uint8_t*>(parts[0].iov_base) + count, parts[0].iov_len - count};
  return parts;
}

class LocalOutput final : public OutputFile {
 public:
  LocalOutput(std::string path, Caching caching)
      : path_(std::move(path)), draft_(path_.parent_path() / concat(".", path_.filename().native(), ".draft")) {
    is_durable_ = caching != Caching::Only;
    claim_draft();
    // ext4 writes a file out when it is closed, if it was truncated.
    if (is_durable_ && TEMP_FAILURE_RETRY(ftruncate(descriptor_, 0)) != 0) abandon("create");
    is_direct_ = caching == Caching::Bypass && fcntl(descriptor_, F_SETFL, O_DIRECT) == 0;
    if (is_direct_) {
      write_bytes_ = kDirectWriteBytes;
      enlarge_stage();
    }
  }

  ~LocalOutput() override { discard(); }
  LocalOutput(const LocalOutput&) = delete;
  LocalOutput& operator=(const LocalOutput&) = delete;

  int64_t size() const override { return size_; }

  void write_pieces(std::span<const Bytes> pieces) override {
    check_open();
    for (Bytes piece : pieces) {
      while (!piece.empty()) {
        const Bytes part = piece.first(std::min(std::ssize(piece), write_bytes_ - (size_ - stored_)));
        piece = piece.subspan(part.size());
        // NOLINTNEXTLINE(cppcoreguidelines-pro-type-const-cast): pwritev only reads.
        borrowed_.push_back({const_cast<uint8_t*>(part.data()), part.size()});
        size_.store(size_ + std::ssize(part), std::memory_order_relaxed);
        if (size_ - stored_ == write_bytes_) store_waiting_bytes();
        if (borrowed_.size() == IOV_MAX - 1) stage_borrowed_bytes();
      }
    }
    stage_borrowed_bytes();
  }

  void commit() override {
    place();
    if (!is_durable_) return;
    if (const int code = try_syncing(path_.parent_path() / ".")) abandon("write its folder", code);
  }

  void place() override {
    check_open();
    store_waiting_bytes();
    large_stage_.reset();
    if (is_durable_ && TEMP_FAILURE_RETRY(fsync(descriptor_)) != 0) abandon("write");
    // The lock is held through the rename, so nobody takes the finished file for a stale draft.
    if (std::rename(draft_.c_str(), path_.c_str()) != 0) abandon("create");
    // Without a sync, this is where a network file system reports what it could not write.
    if (close(std::exchange(descriptor_, -1)) != 0 && !is_durable_) {
      const int code = errno;
      unlink(path_.c_str());
      fail_to_write(path_, "write", code);
    }
  }

  void discard() noexcept override {
    if (descriptor_ < 0) return;
    if (process_.is_current()) unlink(draft_.c_str());
    close(std::exchange(descriptor_, -1));
  }

 private:
  void claim_draft() {
    constexpr int kFlags = O_WRONLY | O_CREAT | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK;
    descriptor_ = TEMP_FAILURE_RETRY(open(draft_.c_str(), is_durable_ ? kFlags : kFlags | O_TRUNC, 0666));
    if (descriptor_ < 0) abandon("create");
    // Other failures mean that the file system has no locks, as Lustre is often mounted.
    const bool is_locked = flock(descriptor_, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK;
    if (is_locked || !has_draft_name()) {
      close(std::exchange(descriptor_, -1));
      throw Error(ErrorKind::Io, concat(path_.native(), ": another writer is writing it"), "wait for that to finish");
    }
  }

  // Another writer may have renamed or removed the file since it was opened.
  bool has_draft_name() {
    struct stat open_file = {};
    struct stat named_file = {};
    if (fstat(descriptor_, &open_file) != 0 || lstat(draft_.c_str(), &named_file) != 0) {
      if (errno == ENOENT || errno == ESTALE) return false;
      abandon("create");
    }
    return open_file.st_ino == named_file.st_ino && open_file.st_dev == named_file.st_dev;
  }

  void check_open() const {
    if (descriptor_ < 0) fail(ErrorKind::Usage, path_.native(), ": it is closed");
    if (!process_.is_current()) fail(ErrorKind::Usage, path_.native(), ": only the process that opened it may write");
  }

  uint8_t* stage() { return large_stage_ ? large_stage_->data() : small_stage_.data(); }

  void enlarge_stage() {
    large_stage_ = std::make_unique_for_overwrite<Stage>();
    madvise(large_stage_.get(), sizeof(Stage), MADV_HUGEPAGE);
    std::memcpy(large_stage_->data(), small_stage_.data(), staged_);
  }

  void stage_borrowed_bytes() {
    for (const iovec& part : borrowed_) {
      if (!large_stage_ && staged_ + part.iov_len > small_stage_.size()) enlarge_stage();
      std::memcpy(stage() + staged_, part.iov_base, part.iov_len);
      staged_ += part.iov_len;
    }
    borrowed_.clear();
  }

  void store_waiting_bytes() {
    if (is_direct_) stage_borrowed_bytes();
    borrowed_.insert(borrowed_.begin(), {stage(), std::exchange(staged_, 0)});
    for (std::span parts = borrowed_; stored_ < size_;) {
      const auto part_count = static_cast<int>(parts.size());
      const int64_t count = TEMP_FAILURE_RETRY(pwritev(descriptor_, parts.data(), part_count, stored_));
      // Direct writes must be whole sectors, which the end of a file is not.
      if (count < 0 && errno == EINVAL && std::exchange(is_direct_, false)) {
        fcntl(descriptor_, F_SETFL, 0);
        continue;
      }
      if (count < 0) abandon("write");
      stored_ += count;
      parts = without_first_bytes(parts, count);
    }
    borrowed_.clear();
    // Only a hint: fsync reports whatever goes wrong.
    if (is_durable_ && stored_ % kWriteBackBytes == 0 && stored_ > 0) {
      sync_file_range(descriptor_, stored_ - kWriteBackBytes, kWriteBackBytes, SYNC_FILE_RANGE_WRITE);
    }
  }

  [[noreturn]] void abandon(std::string_view action, int code = errno) {
    discard();
    fail_to_write(path_, action, code);
  }

  struct alignas(kHugePage) Stage : std::array<uint8_t, kDirectWriteBytes> {};

  std::filesystem::path path_;
  std::filesystem::path draft_;
  OwningProcess process_;
  int descriptor_ = -1;
  bool is_durable_ = true;
  bool is_direct_ = false;
  int64_t write_bytes_ = kHugePage;
  /// The file is the stored bytes, then the staged ones, and during a write those that are still the caller's.
  int64_t stored_ = 0;
  size_t staged_ = 0;
  std::vector<iovec> borrowed_;
  /// It spares a small file the mapping and clearing of a huge page.
  std::array<uint8_t, 64 * kKiB> small_stage_;
  std::unique_ptr<Stage> large_stage_;
  /// Other threads may read it, to show progress.
  std::atomic<int64_t> size_ = 0;
};

}  // namespace

std::unique_ptr<OutputFile> create_local_file(std::string path, Caching caching) {
  return std::make_unique<LocalOutput>(std::move(path), caching);
}

void sync_local(const std::string& path) {
  if (const int code = try_syncing(path)) fail_to_write(path, "write", code);
}

}  // namespace headrace
