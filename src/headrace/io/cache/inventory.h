#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <utility>
#include <vector>

#include "headrace/io/cache/entry.h"

namespace headrace::io::cache {

/// What a cache holds, by place and in the order of eviction. It touches no file.
class Inventory {
 public:
  /// Adds an entry, or changes one, and makes it the most recently used.
  void put(const Entry& entry);
  void remove(const Entry& entry);

  int64_t count() const { return std::ssize(slots_); }
  int64_t disk_bytes() const { return disk_bytes_; }
  std::vector<Entry> oldest_first() const;

  /// The entry that holds this byte, or else the file's next one. Null if there is neither.
  const Entry* at_or_after(const FileHash& file, int64_t offset) const;

  struct Eviction {
    /// Metadata is kept while it takes no more than this.
    int64_t metadata_bytes = 0;
    /// What a run has used last is kept up to this size, since its other ranks may be about to want the same.
    int64_t recent_bytes = 0;
    std::function<bool(uint64_t run)> is_live;
    /// Removes the entry, or returns false if it is in use.
    std::function<bool(Entry)> try_evict;
  };
  /// Evicts the entry that will be missed least. False if all are in use.
  bool evict_one(const Eviction& eviction);

 private:
  using Place = std::pair<FileHash, int64_t>;
  /// Counts uses.
  using Tick = int64_t;

  struct Slot {
    Entry entry;
    Tick used = 0;
  };

  /// The entries of one run, or all metadata.
  struct Group {
    int64_t disk_bytes = 0;
    std::map<Tick, const Entry*> by_age;
    /// Those used before `recent_from`, farthest next use first, and among equals the oldest.
    std::map<std::pair<NextUse, Tick>, const Entry*> by_next_use;
    Tick recent_from = 0;
    int64_t recent_bytes = 0;

    void keep_recent(int64_t bytes);
  };

  Group& group_of(const Entry& entry) { return entry.is_metadata() ? metadata_ : runs_[entry.run]; }
  void erase(std::map<Place, Slot>::iterator slot);

  std::map<Place, Slot> slots_;
  std::map<uint64_t, Group> runs_;
  Group metadata_;
  Tick clock_ = 0;
  int64_t disk_bytes_ = 0;
};

}  // namespace headrace::io::cache
