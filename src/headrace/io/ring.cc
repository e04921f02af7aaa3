#include "headrace/io/ring.h"

#include <liburing.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <string_view>
#include <utility>

#include "headrace/base/counter.h"

namespace headrace::io {
namespace {

constexpr size_t kRingEntries = 128;

bool is_io_uring_allowed() {
  const char* setting = secure_getenv("HEADRACE_IO_URING");
  return setting == nullptr || std::string_view(setting) != "0";
}

}  // namespace

class RingPool::Ring {
 public:
  Ring() : is_open_(io_uring_queue_init(kRingEntries, &ring_, 0) == 0), is_usable_(is_open_) {}
  ~Ring() {
    if (is_open_) io_uring_queue_exit(&ring_);
  }
  Ring(const Ring&) = delete;
  Ring& operator=(const Ring&) = delete;

  bool is_usable() const { return is_usable_; }

  /// Takes at most kRingEntries requests.
  void try_reading(const Descriptor& file, std::span<ReadRequest> requests) {
    for (ReadRequest& request : requests) {
      io_uring_sqe* entry = io_uring_get_sqe(&ring_);
      io_uring_prep_read(entry, file.number(), request.into, request.range.size, request.range.offset);
      io_uring_sqe_set_data(entry, &request);
    }
    const int submitted = io_uring_submit_and_wait(&ring_, requests.size());
    // Entries that the kernel did not take would go out with the next call's.
    is_usable_ = submitted == std::ssize(requests);
    // The kernel writes to the buffers until a request completes, so not even a signal may end this early.
    for (int pending = submitted; pending > 0;) {
      io_uring_cqe* completion = nullptr;
      if (io_uring_wait_cqe(&ring_, &completion) != 0) continue;
      static_cast<ReadRequest*>(io_uring_cqe_get_data(completion))->received = std::max(completion->res, 0);
      io_uring_cqe_seen(&ring_, completion);
      --pending;
    }
  }

 private:
  io_uring ring_{};
  bool is_open_;
  bool is_usable_;
};

RingPool::RingPool() : is_available_(is_io_uring_allowed()) {}

RingPool::~RingPool() = default;

std::unique_ptr<RingPool::Ring> RingPool::take() {
  const std::scoped_lock lock(mutex_);
  if (!idle_.empty()) {
    std::unique_ptr<Ring> ring = std::move(idle_.back());
    idle_.pop_back();
    return ring;
  }
  if (!is_available_) return nullptr;
  auto ring = std::make_unique<Ring>();
  is_available_ = ring->is_usable();
  return is_available_ ? std::move(ring) : nullptr;
}

void RingPool::try_reading(const Descriptor& file, std::span<ReadRequest> requests) {
  std::unique_ptr<Ring> ring = requests.size() > 1 ? take() : nullptr;
  while (ring && !requests.empty()) {
    const size_t count = std::min(requests.size(), kRingEntries);
    const int64_t start = now_nanoseconds();
    ring->try_reading(file, requests.first(count));
    const int64_t nanoseconds = now_nanoseconds() - start;
    for (ReadRequest& request : requests.first(count)) request.nanoseconds = nanoseconds;
    requests = requests.subspan(count);
    if (!ring->is_usable()) ring.reset();
  }
  for (ReadRequest& request : requests) {
    const int64_t start = now_nanoseconds();
    const int64_t count =
        TEMP_FAILURE_RETRY(pread(file.number(), request.into, request.range.size, request.range.offset));
    request.received = std::max<int64_t>(count, 0);
    request.nanoseconds = now_nanoseconds() - start;
  }
  if (ring) {
    const std::scoped_lock lock(mutex_);
    idle_.push_back(std::move(ring));
  }
}

}  // namespace headrace::io
