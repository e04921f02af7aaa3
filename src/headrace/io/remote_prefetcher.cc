#include "headrace/io/remote_prefetcher.h"

#include <algorithm>
#include <deque>
#include <utility>

#include "headrace/base/error.h"
#include "headrace/io/file_range.h"
#include "headrace/io/range_set.h"

namespace headrace::io {
namespace {

// Downloads are multiples of the smallest, so that a stream's chunks do not straddle them.
constexpr int64_t kSmallestDownload = 2 * kMiB;
constexpr int64_t kLargestDownload = 16 * kMiB;

// This bounds the number of small files that are ahead.
int64_t cost_of_download(int64_t bytes) { return std::max(bytes, 512 * kKiB); }

struct FetchedRange {
  ByteRange range;
  std::shared_ptr<ByteSource> source;
};

/// Neighbouring downloads of a file, as one source.
class JoinedSource final : public ByteSource {
 public:
  JoinedSource(std::vector<FetchedRange> parts, BufferPool& pool) : parts_(std::move(parts)), pool_(pool) {}

  int64_t size() const override { return parts_.front().source->size(); }

  Buffer read(ByteRange range) override {
    for (const FetchedRange& part : parts_) {
      if (part.range.contains(range)) return part.source->read(range);
    }
    if (range.offset < parts_.front().range.offset || range.end() > parts_.back().range.end()) {
      return parts_.front().source->read(range);
    }
    Buffer joined = allocate_like_file(pool_, range);
    for (const FetchedRange& part : parts_) {
      const int64_t start = std::max(range.offset, part.range.offset);
      const int64_t size = std::min(range.end(), part.range.end()) - start;
      if (size > 0) copy_bytes(joined.data() + (start - range.offset), part.source->read({start, size}).data(), size);
    }
    return joined;
  }

 private:
  std::vector<FetchedRange> parts_;
  BufferPool& pool_;
};

class VisitSession final : public ReadSession {
 public:
  /// The file may be null.
  VisitSession(ReadSession& session, const FileStatus& status, std::shared_ptr<File> file)
      : session_(session), status_(status), file_(std::move(file)) {}

  std::shared_ptr<File> open(const FileStatus& file) override {
    return file_ && file.path == status_.path ? file_ : session_.open(file);
  }

 private:
  ReadSession& session_;
  const FileStatus& status_;
  std::shared_ptr<File> file_;
};

}  // namespace

/// Those of one visit.
struct Prefetcher::Downloads {
  struct Download {
    ByteRange range;
    /// A reader that lags can find it for as long as another has it.
    std::weak_ptr<ByteSource> source;
    /// Until the visit has passed it.
    std::shared_ptr<ByteSource> held;
  };

  const Visit& visit;
  int64_t started_to = 0;
  /// Null if nothing is sure to be read.
  std::shared_ptr<File> file;
  std::deque<Download> started;
  /// Their part of the bytes ahead.
  int64_t cost = 0;
};

class Prefetcher::VisitedFile final : public File {
 public:
  VisitedFile(std::shared_ptr<Prefetcher> prefetcher, std::shared_ptr<Downloads> downloads)
      : prefetcher_(std::move(prefetcher)), downloads_(std::move(downloads)) {}

  int64_t size() const override { return downloads_->file->size(); }

  Buffer read(ByteRange range) override {
    const std::shared_ptr<ByteSource> source = prefetcher_->find(*downloads_, range, /*passes_earlier=*/false);
    return source ? prefetcher_->pool_.copy(source->read(range).bytes()) : downloads_->file->read(range);
  }

  std::shared_ptr<ByteSource> fetch(std::vector<ByteRange> ranges, int64_t memory_limit, NextUse next_use) override {
    const ByteRange hull = RangeSet(ranges, size()).hull();
    if (auto source = prefetcher_->find(*downloads_, hull, /*passes_earlier=*/true)) return source;
    return downloads_->file->fetch(std::move(ranges), memory_limit, next_use);
  }

 private:
  std::shared_ptr<Prefetcher> prefetcher_;
  std::shared_ptr<Downloads> downloads_;
};

void Prefetcher::reach(size_t visit) {
  const std::scoped_lock lock(mutex_);
  for (; !begun_.empty() && begun_.begin()->first < visit; begun_.erase(begun_.begin())) {
    pass(*begun_.begin()->second, INT64_MAX);
  }
  next_visit_ = std::max(next_visit_, visit);
  top_up();
}

std::unique_ptr<ReadSession> Prefetcher::session_for(size_t visit) {
  const std::scoped_lock lock(mutex_);
  const std::shared_ptr<Downloads>& downloads = begin(visit);
  auto file = downloads->file ? std::make_shared<VisitedFile>(shared_from_this(), downloads) : nullptr;
  return std::make_unique<VisitSession>(session_, *visits_[visit].file, std::move(file));
}

int64_t Prefetcher::window() const { return std::min(most_bytes_ / 8 + 3 * passed_bytes_, most_bytes_); }

const std::shared_ptr<Prefetcher::Downloads>& Prefetcher::begin(size_t visit) {
  if (const auto known = begun_.find(visit); known != begun_.end()) return known->second;
  const Visit& planned = visits_[visit];
  Downloads downloads{.visit = planned, .started_to = planned.sure.offset};
  if (planned.sure.size > 0) {
    downloads.file = at_place([&] { return session_.open(*planned.file); }, planned.file->path);
  } else {
    downloads.cost = cost_of_download(planned.own_bytes);
    ahead_bytes_ += downloads.cost;
  }
  return begun_[visit] = std::make_shared<Downloads>(std::move(downloads));
}

void Prefetcher::start_download(Downloads& downloads) {
  const Visit& visit = downloads.visit;
  const int64_t rest = visit.sure.end() - downloads.started_to;
  // Without room, a reader gets little more than it is waiting for.
  const int64_t wanted = ahead_bytes_ < window() ? window() / 4 : 0;
  const int64_t usual = std::clamp(round_down(wanted, kSmallestDownload), kSmallestDownload, kLargestDownload);
  const ByteRange range{downloads.started_to, visit.is_in_order && rest > usual + usual / 4 ? usual : rest};
  const std::shared_ptr<ByteSource> source = downloads.file->fetch({range}, range.size, visit.next_use);
  downloads.started.push_back({range, source, source});
  downloads.started_to = range.end();
  downloads.cost += cost_of_download(range.size);
  ahead_bytes_ += cost_of_download(range.size);
}

void Prefetcher::top_up() {
  while (next_visit_ < visits_.size() && ahead_bytes_ < window()) {
    Downloads& downloads = *begin(next_visit_);
    if (downloads.started_to < downloads.visit.sure.end()) {
      start_download(downloads);
    } else {
      ++next_visit_;
    }
  }
}

// Lets go of what lies before the offset.
void Prefetcher::pass(Downloads& downloads, int64_t offset) {
  int64_t cost = 0;
  for (Downloads::Download& download : downloads.started) {
    if (download.range.end() <= offset) download.held.reset();
    if (download.held) cost += cost_of_download(download.range.size);
  }
  while (!downloads.started.empty() && downloads.started.front().source.expired()) downloads.started.pop_front();
  const int64_t passed = std::exchange(downloads.cost, cost) - cost;
  ahead_bytes_ -= passed;
  passed_bytes_ += passed;
}

// Null unless the downloads hold the range, or come to it next.
std::shared_ptr<ByteSource> Prefetcher::find(Downloads& downloads, ByteRange range, bool passes_earlier) {
  const Visit& visit = downloads.visit;
  if (range.size == 0 || !range.fits(visit.file->size) || !visit.sure.contains(range)) return nullptr;
  const std::scoped_lock lock(mutex_);
  if (visit.is_in_order && range.offset > downloads.started_to) return nullptr;
  while (downloads.started_to < range.end()) start_download(downloads);
  if (passes_earlier) {
    pass(downloads, range.offset);
    top_up();
  }
  std::vector<FetchedRange> parts;
  for (const Downloads::Download& download : downloads.started) {
    if (download.range.end() <= range.offset || download.range.offset >= range.end()) continue;
    parts.push_back({download.range, download.source.lock()});
    if (!parts.back().source) return nullptr;
  }
  if (parts.empty() || parts.front().range.offset > range.offset) return nullptr;
  return std::make_shared<JoinedSource>(std::move(parts), pool_);
}

}  // namespace headrace::io
