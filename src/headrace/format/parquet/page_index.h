#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <mutex>
#include <optional>
#include <vector>

namespace headrace::parquet {

/// The first row of each page that any cursor has passed, for one row group. Finding a row in a list column means
/// decompressing every page before it, and a shuffle enters a large row group many times; with this it is done once.
/// Thread-safe.
class PageIndex {
 public:
  struct Entry {
    int64_t row;
    int64_t offset;
  };

  /// A chunk is known by its offset.
  void add(int64_t chunk, Entry page) {
    const std::scoped_lock lock(mutex_);
    std::vector<Entry>& pages = chunks_[chunk];
    if (pages.empty() || page.offset - pages.back().offset >= kSpacing) pages.push_back(page);
  }

  /// The last known page that starts at or before `row`.
  std::optional<Entry> find(int64_t chunk, int64_t row) {
    const std::scoped_lock lock(mutex_);
    const std::vector<Entry>& pages = chunks_[chunk];
    const auto after = std::ranges::upper_bound(pages, row, {}, &Entry::row);
    return after == pages.begin() ? std::nullopt : std::optional(*std::prev(after));
  }

 private:
  /// Keeps the index small beside the data, however small the pages.
  static constexpr int64_t kSpacing = 32 * 1024;

  std::mutex mutex_;
  std::map<int64_t, std::vector<Entry>> chunks_;
};

}  // namespace headrace::parquet
