#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

#include "headrace/io/storage.h"

// A mapping shows whatever its file holds at the moment, and faults where that has been cut off. So:
//
// - A source hands out mapped bytes only to a thread that is inside a MappedReading. Any other gets a copy.
// - There, a missing page reads as zeros and marks the file as torn. Decoders must not trust a second look at a byte.
// - The files are checked after the reading, and before anything that was made of them is passed on.
namespace headrace::io {

/// One open file's mappings. Thread-safe.
class MappedFile : public std::enable_shared_from_this<MappedFile> {
 public:
  explicit MappedFile(FileStatus status) : status_(std::move(status)) {}

  /// The same mapping, whose faults are caught while the result is held. Null if they cannot be.
  std::shared_ptr<uint8_t> watch(std::shared_ptr<uint8_t> mapping, int64_t size);
  bool was_mapped() const { return was_mapped_; }
  bool is_torn() const { return is_torn_; }

  /// Fails, without naming the file, unless all that has been read of it so far was true.
  void check() const;
  const std::string& path() const { return status_.path; }

 private:
  friend class MappedFiles;
  friend class MappedReading;
  class Mapping;

  std::vector<std::shared_ptr<Mapping>> held_mappings() const;

  FileStatus status_;
  std::atomic<bool> was_mapped_ = false;
  std::atomic<bool> is_torn_ = false;
  mutable std::mutex mutex_;
  std::vector<std::weak_ptr<Mapping>> mappings_;
};

/// A file that may be read in place.
class MappableFile : public File {
 public:
  virtual MappedFile& mapped() = 0;
  /// A source for many scattered reads, which maps all of it. Null unless it is in the page cache.
  virtual std::shared_ptr<ByteSource> map_whole() = 0;
};

/// The files that some work has read in place. For one thread at a time.
class MappedFiles {
 public:
  bool empty() const { return files_.empty(); }
  bool contains(const MappedFile& file) const;
  void add(MappedFile& file);
  void add(const MappedFiles& others);
  /// Keeps those that have a mapping which is in use.
  void keep_if(const std::function<bool(Bytes mapping)>& is_in_use);
  /// The error names the file.
  void check() const;

 private:
  friend class MappedReading;

  std::vector<std::shared_ptr<MappedFile>> files_;
};

/// While it lives, this thread may read `files` in place, and any other file that it reads so is added to them.
class MappedReading {
 public:
  explicit MappedReading(MappedFiles& files);
  /// Takes the zeros away again, since a batch that the caller holds may share their pages.
  ~MappedReading();
  MappedReading(const MappedReading&) = delete;
  MappedReading& operator=(const MappedReading&) = delete;

  /// Call it before touching a file's mapping. False if this thread may not.
  static bool admit(MappedFile& file);

 private:
  MappedFiles& files_;
  MappedFiles* outer_;
};

/// Runs an action that may read `files` and others in place, and then checks them. A change to one of them takes the
/// place of any other error, which it may have caused.
void read_in_place(const std::function<void()>& action, MappedFiles files = {});

}  // namespace headrace::io
