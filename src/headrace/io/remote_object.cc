#include "headrace/io/remote_object.h"

#include <algorithm>
#include <vector>

namespace headrace::io {
namespace {

constexpr std::chrono::nanoseconds kLongestWaitForCompany = std::chrono::milliseconds(50);
// Below this, copying a block costs less than a request of its own.
constexpr int64_t kLargestJoined = kMiB;
// Some Parquet writers put a little metadata between row groups.
constexpr int64_t kLongestGap = kKiB;

}  // namespace

/// Small blocks that follow each other in the file, and have had to queue, become one.
class RemoteObject::Download final : public Request {
 public:
  Download(std::shared_ptr<RemoteObject> object, int64_t offset, Buffer into, std::optional<NextUse> next_use)
      : object_(std::move(object)), range_{offset, into.size()}, next_use_(next_use) {
    targets_.emplace_back(offset, std::move(into));
    if (is_queued_metadata_) ++object_->queued_metadata_;
  }
  ~Download() override { leave_queue(); }
  Download(const Download&) = delete;
  Download& operator=(const Download&) = delete;

 private:
  void leave_queue() {
    if (std::exchange(is_queued_metadata_, false)) --object_->queued_metadata_;
  }

  void run() override {
    leave_queue();
    const auto targets = std::move(targets_);
    if (targets.size() == 1) {
      object_->bring(range_, targets.front().second.data(), next_use_);
      return;
    }
    std::vector<uint8_t> joined(range_.size);
    object_->bring(range_, joined.data(), next_use_);
    for (const auto& [offset, into] : targets) copy_bytes(into.data(), &joined[offset - range_.offset], into.size());
  }

  int64_t bytes() const override { return range_.size; }
  bool has_room() const override { return next_use_ && range_.size < kLargestJoined; }

  bool absorb(const Request& request) override {
    const auto* other = dynamic_cast<const Download*>(&request);
    if (other == nullptr || other->object_ != object_ || !other->has_room()) return false;
    if (const int64_t gap = other->range_.offset - range_.end(); gap < 0 || gap > kLongestGap) return false;
    range_.size = other->range_.end() - range_.offset;
    next_use_ = std::min(next_use_, other->next_use_);
    targets_.push_back(other->targets_.front());
    return true;
  }

  std::shared_ptr<RemoteObject> object_;
  ByteRange range_;
  std::optional<NextUse> next_use_;
  bool is_queued_metadata_ = !next_use_;
  /// Each with its offset in the file.
  std::vector<std::pair<int64_t, Buffer>> targets_;
};

std::shared_ptr<Request> RemoteObject::request(int64_t offset, Buffer into, std::optional<NextUse> next_use) {
  auto request = std::make_shared<Download>(shared_from_this(), offset, std::move(into), next_use);
  queue_->submit(request);
  return request;
}

void RemoteObject::bring(ByteRange range, uint8_t* into, std::optional<NextUse> next_use) {
  if (cache_ && !status_.version.empty()) {
    cache_->read(
        {.url = status_.identity, .version = status_.version}, range, next_use, into,
        [this](ByteRange part, uint8_t* place) { download(part, place); }, [this] { queue_->throw_if_closed(); });
  } else {
    download(range, into);
  }
  queue_->count([&](IoCounters& counters) { counters.bytes.add(range.size); });
}

void RemoteObject::download(ByteRange range, uint8_t* into) {
  const RemoteStore& store = queue_->store();
  const auto add_running = [this](int change) {
    const std::scoped_lock lock(mutex_);
    running_downloads_ += change;
  };
  const int64_t start = now_nanoseconds();
  bool is_confirmed = false;
  add_running(1);
  try {
    queue_->with_retries(store.attempts(), [&] { is_confirmed = store.read(status_, range, into); });
  } catch (...) {
    add_running(-1);
    throw;
  }
  add_running(-1);
  const int64_t nanoseconds = now_nanoseconds() - start;
  queue_->count([&](IoCounters& counters) {
    counters.downloaded_bytes.add(range.size);
    counters.requests.add(1);
    counters.latencies.add(nanoseconds);
  });
  if (!is_confirmed) queue_->after_arrival(range.size, [&] { confirm_download(nanoseconds); });
}

// Only a check that starts after a download has ended vouches for its bytes. But one check serves all such downloads,
// so a download first waits a little for those that run beside it.
void RemoteObject::confirm_download(int64_t download_nanoseconds) {
  std::unique_lock lock(mutex_);
  const int64_t number = ++ended_downloads_;
  changed_.wait_for(lock, std::min(std::chrono::nanoseconds(download_nanoseconds), kLongestWaitForCompany),
                    [&] { return running_downloads_ + queued_metadata_ == 0 || checked_downloads_ >= number; });
  changed_.wait(lock, [&] { return confirmed_downloads_ >= number || checked_downloads_ < number; });
  if (confirmed_downloads_ >= number) return;

  const int64_t ended = checked_downloads_ = ended_downloads_;
  lock.unlock();
  try {
    queue_->with_retries(queue_->store().attempts(), [this] { queue_->store().confirm(status_); });
  } catch (...) {
    lock.lock();
    checked_downloads_ = confirmed_downloads_;
    changed_.notify_all();
    throw;
  }
  lock.lock();
  confirmed_downloads_ = std::max(confirmed_downloads_, ended);
  changed_.notify_all();
}

}  // namespace headrace::io
