#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstdio>
#include <filesystem>
#include <system_error>
#include <utility>

#include "headrace/base/error.h"
#include "headrace/base/process.h"
#include "headrace/io/appender.h"
#include "headrace/io/output_file.h"

namespace headrace {
namespace {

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

class LocalOutput final : public OutputFile {
 public:
  LocalOutput(std::string path, Caching caching)
      : path_(std::move(path)), draft_(path_.parent_path() / concat(".", path_.filename().native(), ".draft")) {
    is_durable_ = caching != Caching::Only;
    claim_draft();
    // ext4 writes a file out when it is closed, if it was truncated.
    if (is_durable_ && TEMP_FAILURE_RETRY(ftruncate(descriptor_, 0)) != 0) abandon("create");
    appender_ = std::make_unique<io::Appender>(descriptor_, caching);
  }

  ~LocalOutput() override { discard(); }
  LocalOutput(const LocalOutput&) = delete;
  LocalOutput& operator=(const LocalOutput&) = delete;

  int64_t size() const override { return size_; }

  void write_pieces(std::span<const Bytes> pieces) override {
    use_appender([&] { appender_->write_pieces(pieces); });
    size_.store(appender_->size(), std::memory_order_relaxed);
  }

  void commit() override {
    place();
    if (!is_durable_) return;
    if (const int code = try_syncing(path_.parent_path() / ".")) abandon("write its folder", code);
  }

  void place() override {
    use_appender([&] { appender_->finish(); });
    appender_.reset();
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
    appender_.reset();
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

  template <class Action>
  void use_appender(const Action& action) {
    if (descriptor_ < 0) fail(ErrorKind::Usage, path_.native(), ": it is closed");
    if (!process_.is_current()) fail(ErrorKind::Usage, path_.native(), ": only the process that opened it may write");
    try {
      action();
    } catch (const std::system_error& error) {
      abandon("write", error.code().value());
    }
  }

  [[noreturn]] void abandon(std::string_view action, int code = errno) {
    discard();
    fail_to_write(path_, action, code);
  }

  std::filesystem::path path_;
  std::filesystem::path draft_;
  OwningProcess process_;
  int descriptor_ = -1;
  bool is_durable_ = true;
  std::unique_ptr<io::Appender> appender_;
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
