#include "headrace/base/buffer_pool.h"

#include <algorithm>
#include <array>
#include <bit>
#include <mutex>
#include <vector>

#include "headrace/base/error.h"
#include "headrace/base/process.h"
#include "headrace/base/system_memory.h"

// Its macros do nothing in other builds.
#if __has_include(<sanitizer/asan_interface.h>)
#include <sanitizer/asan_interface.h>
#else
#define ASAN_POISON_MEMORY_REGION(address, size)
#define ASAN_UNPOISON_MEMORY_REGION(address, size)
#endif

namespace headrace {
namespace {

// Sizes are rounded up to one of eight steps in each power of two, which wastes at most an eighth.
constexpr int kStepBits = 3;
constexpr int kSteps = 1 << kStepBits;
constexpr int kSizeClasses = 40 * kSteps;
constexpr int64_t kSmallest = 512;
// From here up, an idle buffer of up to twice the size is better than fresh memory.
constexpr int64_t kSmallestLent = 2 * kMiB;

int size_class_of(int64_t size) {
  const auto last = static_cast<uint64_t>(std::max(size, kSmallest + 1) - 1);
  const int shift = static_cast<int>(std::bit_width(last)) - 1 - kStepBits;
  return shift * kSteps + static_cast<int>((last >> shift) % kSteps);
}

int64_t capacity_of(int size_class) { return int64_t{kSteps + size_class % kSteps + 1} << (size_class / kSteps); }

void return_to_system(uint8_t* memory, int64_t capacity) {
  ASAN_UNPOISON_MEMORY_REGION(memory, capacity);
  system_memory::give_back(memory, capacity);
}

}  // namespace

class BufferPool::Shelves {
 public:
  explicit Shelves(int64_t idle_limit) : idle_limit_(idle_limit) {}

  /// Raises the size class if it gives a larger buffer.
  uint8_t* take(int& size_class) {
    const std::scoped_lock lock(mutex_);
    size_class = nearest_stocked(size_class);
    const int64_t capacity = capacity_of(size_class);
    Shelf& shelf = shelves_[size_class];
    shelf.last_use = ++clock_;
    uint8_t* memory = nullptr;
    if (shelf.idle.empty()) {
      // Sizes that are no longer asked for must not pile up beside the ones that are.
      const int64_t needed = std::max(peak_in_use_, in_use_ + capacity);
      evict_down_to(std::min(idle_limit_, needed / 8 + 16 * kMiB + needed - in_use_ - capacity));
      memory = system_memory::take(capacity);
    } else {
      memory = shelf.idle.back();
      shelf.idle.pop_back();
      idle_ -= capacity;
    }
    in_use_ += capacity;
    peak_in_use_ = std::max(peak_in_use_, in_use_);
    peak_ = std::max(peak_, in_use_ + idle_);
    return memory;
  }

  void put_back(uint8_t* memory, int size_class) {
    const int64_t capacity = capacity_of(size_class);
    // After a fork the lock may be held by a thread that no longer exists.
    if (owner_.is_current()) {
      const std::scoped_lock lock(mutex_);
      in_use_ -= capacity;
      if (idle_ + capacity <= idle_limit_) {
        ASAN_POISON_MEMORY_REGION(memory, capacity);
        shelves_[size_class].idle.push_back(memory);
        idle_ += capacity;
        return;
      }
    }
    return_to_system(memory, capacity);
  }

  void close() {
    if (!owner_.is_current()) return;
    const std::scoped_lock lock(mutex_);
    idle_limit_ = 0;
    evict_down_to(0);
    system_memory::offer_kept();
  }

  int64_t peak() const {
    const std::scoped_lock lock(mutex_);
    return peak_;
  }

 private:
  struct Shelf {
    std::vector<uint8_t*> idle;
    uint64_t last_use = 0;
  };

  // Large pages and batches of strings differ in size from one to the next, and would seldom find their own class.
  int nearest_stocked(int size_class) const {
    if (capacity_of(size_class) < kSmallestLent) return size_class;
    for (int larger = size_class; larger <= size_class + kSteps && larger < kSizeClasses; ++larger) {
      if (!shelves_[larger].idle.empty()) return larger;
    }
    return size_class;
  }

  void evict_down_to(int64_t idle_bytes) {
    while (idle_ > idle_bytes) {
      const auto age = [](const Shelf& shelf) { return shelf.idle.empty() ? UINT64_MAX : shelf.last_use; };
      Shelf& stalest = *std::ranges::min_element(shelves_, {}, age);
      const int64_t capacity = capacity_of(static_cast<int>(&stalest - shelves_.data()));
      for (; idle_ > idle_bytes && !stalest.idle.empty(); idle_ -= capacity) {
        return_to_system(stalest.idle.back(), capacity);
        stalest.idle.pop_back();
      }
    }
  }

  OwningProcess owner_;
  mutable std::mutex mutex_;
  std::array<Shelf, kSizeClasses> shelves_;
  uint64_t clock_ = 0;
  int64_t idle_limit_;
  int64_t idle_ = 0;
  int64_t in_use_ = 0;
  int64_t peak_in_use_ = 0;
  int64_t peak_ = 0;
};

BufferPool::BufferPool(int64_t idle_limit) : shelves_(std::make_shared<Shelves>(idle_limit)) {}

BufferPool::~BufferPool() { shelves_->close(); }

Buffer BufferPool::allocate(int64_t size) {
  if (size < 0 || size > kMaxAllocation) corrupt("a buffer of ", size, " bytes is beyond the limit of 64 GiB");
  int size_class = size_class_of(size + kSlack);
  uint8_t* memory = shelves_->take(size_class);
  ASAN_POISON_MEMORY_REGION(memory, capacity_of(size_class));
  ASAN_UNPOISON_MEMORY_REGION(memory, size + kSlack);
  auto recycle = [shelves = shelves_, size_class](uint8_t* freed) { shelves->put_back(freed, size_class); };
  return {std::shared_ptr<uint8_t>(memory, std::move(recycle)), size};
}

Buffer BufferPool::copy(Bytes bytes) {
  Buffer buffer = allocate(std::ssize(bytes));
  copy_bytes(buffer.data(), bytes.data(), buffer.size());
  return buffer;
}

int64_t BufferPool::peak_bytes() const { return shelves_->peak(); }

}  // namespace headrace
