#pragma once

#include <sys/types.h>

#include <cstdint>
#include <string>

#include "headrace/io/cache/folder.h"
#include "headrace/io/cache/inventory.h"

// The file `journal` lists every change to the inventory, as records of 64 bytes: an entry, then its checksum. An
// entry of no size is a removal. Each process keeps its own inventory and replays what the others have appended, so no
// step lists the folder. Once most records are out of date, a shorter journal is renamed over it.
namespace headrace::io::cache {

/// A cache's folder and inventory, which may be used only while this is locked. For one thread at a time.
class Journal {
 public:
  /// What the journal and the folder take on disk besides the cost of the entries.
  static constexpr int64_t kFixedBytes = 32 * kKiB;

  explicit Journal(std::string path) : path_(std::move(path)), folder_(path_) {}

  /// Locks out other processes, and catches up with them. A folder that was deleted is made again.
  void lock();
  void unlock();

  const Folder& folder() const { return folder_; }
  Inventory& inventory() { return inventory_; }
  /// True once after each time that the folder may have come to hold files that the inventory lacks.
  bool take_doubt() { return std::exchange(is_in_doubt_, false); }

  /// These change nothing, and return false, if the disk is full.
  bool put(const Entry& entry);
  bool remove(Entry entry);

 private:
  void reopen();
  void replay(int64_t record_count);
  void shorten();

  std::string path_;
  Folder folder_;
  LockFile file_;
  ino_t inode_ = 0;
  Inventory inventory_;
  int64_t records_ = 0;
  /// Delays the next attempt when shortening has failed.
  int64_t shorten_after_ = 0;
  bool is_in_doubt_ = true;
};

}  // namespace headrace::io::cache
