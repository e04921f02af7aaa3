#include "headrace/io/node_cache.h"

#include <algorithm>
#include <chrono>
#include <mutex>
#include <string>
#include <thread>

#include "headrace/base/error.h"
#include "headrace/base/hash.h"
#include "headrace/base/per_process.h"
#include "headrace/io/cache/store.h"

namespace headrace::io {
namespace {

using cache::Part;
using cache::Store;

// Opening a store replays its journal, and each `dataset[i]` is a session of its own: so the last one is kept.
std::shared_ptr<Store> store_at(const std::string& folder) {
  struct Last {
    std::mutex mutex;
    std::string folder;
    std::shared_ptr<Store> store;
  };
  static auto* const lasts = new PerProcess<Last>;
  Last& last = lasts->get([] { return Last(); });
  const std::scoped_lock lock(last.mutex);
  if (!last.store || last.folder != folder) {
    last.store = std::make_shared<Store>(folder);
    last.folder = folder;
  }
  return last.store;
}

cache::FileHash hash_of(CacheKey key) {
  const auto half = [&](uint64_t seed) {
    return hash_bytes(as_bytes(key.version), hash_bytes(as_bytes(key.url), seed));
  };
  return {half(1), half(2)};
}

// Polling, unlike a blocking flock, can be cancelled, and gives up on a process that has been stopped.
bool wait_for_download(const cache::LockFile& file, const NodeCache::Waiting& waiting) {
  using namespace std::chrono_literals;
  const auto start = std::chrono::steady_clock::now();
  while (true) {
    try {
      if (file.try_lock(cache::Hold::Shared)) return true;
    } catch (const Error&) {
      return false;
    }
    const auto waited = std::chrono::steady_clock::now() - start;
    if (waited > 2min) return false;
    if (waiting) waiting();
    std::this_thread::sleep_for(std::clamp<std::chrono::nanoseconds>(waited / 4, 200us, 10ms));
  }
}

}  // namespace

class NodeCache::Reader {
 public:
  Reader(const CacheSettings& settings, uint64_t run)
      : folder_(settings.folder), tenant_{.run = run, .limit = settings.limit} {
    store();
  }

  int64_t read(const cache::FileHash& file, ByteRange range, NextUse next_use, uint8_t* into, const Download& download,
               const Waiting& waiting) {
    // An entry is unreadable if its download failed or was killed. The next reader takes over, but not for ever.
    constexpr int kMostFailures = 8;
    int failures = 0;
    int64_t cached_bytes = 0;
    for (ByteRange rest = range; rest.size > 0;) {
      uint8_t* to = into + (rest.offset - range.offset);
      // Only one part is held at a time, so nobody waits while another waits for them.
      const Part part = store().find_or_claim(tenant_, file, rest, next_use);
      if (part.kind == Part::Kind::Claimed) {
        download_and_keep(part, to, download);
      } else if (part.kind == Part::Kind::Uncached || !wait_for_download(part.file, waiting)) {
        download(part.range, to);
      } else if (cache::read_entry(part.file, part.entry, part.range, to)) {
        cached_bytes += part.range.size;
      } else {
        store().drop(part.entry);
        if (++failures < kMostFailures) continue;
        download(part.range, to);
      }
      failures = 0;
      rest = {.offset = part.range.end(), .size = range.end() - part.range.end()};
    }
    return cached_bytes;
  }

 private:
  struct Membership {
    Membership(std::shared_ptr<Store> joined, const cache::Tenant& member)
        : store(std::move(joined)), tenant(member), run(store->join(tenant)) {}
    ~Membership() { store->leave(tenant, std::move(run)); }
    Membership(const Membership&) = delete;
    Membership& operator=(const Membership&) = delete;

    std::shared_ptr<Store> store;
    cache::Tenant tenant;
    cache::LockFile run;
  };

  Store& store() {
    const auto join = [this] { return Membership(store_at(folder_), tenant_); };
    return *membership_.get([&] { return at_place(join, "the cache ", folder_); }).store;
  }

  void download_and_keep(const Part& part, uint8_t* into, const Download& download) {
    try {
      download(part.range, into);
    } catch (...) {
      store().drop(part.entry);
      throw;
    }
    if (cache::write_entry(part.file, part.entry, into)) return;
    store().drop(part.entry);
    store().note_full_disk();
  }

  std::string folder_;
  cache::Tenant tenant_;
  PerProcess<Membership> membership_;
};

NodeCache::NodeCache(const CacheSettings& settings, uint64_t run) : reader_(std::make_unique<Reader>(settings, run)) {}

NodeCache::~NodeCache() = default;

int64_t NodeCache::read(CacheKey key, ByteRange range, std::optional<NextUse> next_use, uint8_t* into,
                        const Download& download, const Waiting& waiting) {
  const NextUse use = next_use ? std::max(0.0, *next_use) : cache::kMetadata;
  return reader_->read(hash_of(key), range, use, into, download, waiting);
}

int64_t NodeCache::disk_bytes(const std::string& folder) {
  return at_place([&] { return store_at(folder)->disk_bytes(); }, "the cache ", folder);
}

}  // namespace headrace::io
