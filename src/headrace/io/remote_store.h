#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "headrace/base/error.h"
#include "headrace/io/storage.h"

namespace headrace {

/// A failure that another attempt may not meet: throttling, a server's error, a cut or stalled connection.
class TransientError : public Error {
 public:
  explicit TransientError(std::string cause, std::chrono::milliseconds retry_after = {})
      : Error(ErrorKind::Io, std::move(cause)), retry_after_(retry_after) {}

  /// How long the store has asked to be left alone.
  std::chrono::milliseconds retry_after() const { return retry_after_; }

 private:
  std::chrono::milliseconds retry_after_;
};

/// What a client library does for remote storage: one blocking attempt at one thing. Its errors give only the cause.
/// Thread-safe, and usable after a fork. A call may be abandoned, so it must end by itself.
class RemoteStore {
 public:
  virtual ~RemoteStore() = default;

  virtual std::optional<FileStatus> stat(const std::string& url) const = 0;
  /// In any order.
  virtual std::vector<FileStatus> list(const std::string& folder) const = 0;
  /// Returns whether the bytes are known to be of the file's version. If not, a later `confirm` settles it.
  virtual bool read(const FileStatus& file, ByteRange range, uint8_t* into) const = 0;
  /// Throws unless the file still has its version.
  virtual void confirm(const FileStatus& file) const = 0;

  /// How often a download is tried before its failure is reported.
  virtual int attempts() const = 0;
  /// Called now and then on any thread that waits for the store. It throws to stop the wait.
  virtual void poll() const {}
};

}  // namespace headrace
