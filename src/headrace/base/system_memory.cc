#include "headrace/base/system_memory.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <map>
#include <mutex>
#include <set>
#include <span>
#include <utility>

#include "headrace/base/bytes.h"
#include "headrace/base/error.h"
#include "headrace/base/per_process.h"

namespace headrace::system_memory {
namespace {

constexpr int64_t kAlignment = 64;
// From here up memory comes straight from the kernel, so that freeing it really gives it back.
constexpr int64_t kSmallestMapped = 12 * kKiB;
constexpr int64_t kHugePage = 2 * kMiB;
constexpr int64_t kReservation = 64 * kMiB;
constexpr int64_t kLeastOffer = 16 * kMiB;
// A process that needs this little, say to read a footer, should not pay for clearing a huge page.
constexpr int64_t kSmallPagesFirst = 512 * kKiB;

using Pages = std::span<uint8_t>;

int64_t address_of(const uint8_t* memory) { return static_cast<int64_t>(reinterpret_cast<uintptr_t>(memory)); }

int64_t in_whole_pages(int64_t size) {
  static const int64_t page = sysconf(_SC_PAGESIZE);
  return round_up(size, page);
}

void unmap(Pages memory) {
  if (!memory.empty()) munmap(memory.data(), memory.size());
}

[[noreturn]] void fail_to_allocate(int64_t size) {
  fail(ErrorKind::Io, "out of memory: cannot allocate ", describe_size(size));
}

/// At least `size` bytes, in which huge pages begin after the first kSmallPagesFirst.
Pages reserve(int64_t size) {
  const int64_t mapped = round_up(size, kHugePage) + 2 * kHugePage;
  void* start = mmap(nullptr, mapped, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (start == MAP_FAILED) fail_to_allocate(size);
  const std::span memory(static_cast<uint8_t*>(start), mapped);
  const int64_t address = address_of(memory.data());
  const int64_t huge_start = round_up(address + kSmallPagesFirst, kHugePage) - address;
  madvise(&memory[huge_start], mapped - huge_start, MADV_HUGEPAGE);
  unmap(memory.first(huge_start - kSmallPagesFirst));
  return memory.subspan(huge_start - kSmallPagesFirst);
}

/// Runs of pages that are in no use. Neighbours are joined.
class FreeRuns {
 public:
  int64_t bytes() const { return bytes_; }
  const std::map<uint8_t*, size_t>& by_address() const { return by_address_; }

  void add(Pages run) {
    if (run.empty()) return;
    if (const auto next = by_address_.find(run.data() + run.size()); next != by_address_.end()) {
      run = {run.data(), run.size() + remove({next->first, next->second}).size()};
    }
    if (auto before = by_address_.lower_bound(run.data()); before != by_address_.begin()) {
      const auto [start, size] = *--before;
      if (start + size == run.data()) run = {start, remove({start, size}).size() + run.size()};
    }
    by_address_.emplace(run.data(), run.size());
    by_size_.emplace(run.size(), run.data());
    bytes_ += std::ssize(run);
  }

  /// Empty if none has this many bytes.
  Pages take_smallest(size_t least) {
    const auto found = by_size_.lower_bound({least, nullptr});
    return found == by_size_.end() ? Pages() : remove({found->second, found->first});
  }

 private:
  Pages remove(Pages run) {
    by_address_.erase(run.data());
    by_size_.erase({run.size(), run.data()});
    bytes_ -= std::ssize(run);
    return run;
  }

  std::map<uint8_t*, size_t> by_address_;
  std::set<std::pair<size_t, uint8_t*>> by_size_;
  int64_t bytes_ = 0;
};

class PageStock {
 public:
  uint8_t* take(int64_t size) {
    const std::scoped_lock lock(mutex_);
    if (const Pages run = kept_.take_smallest(size); !run.empty()) {
      kept_.add(run.subspan(size));
      return run.data();
    }
    // Fresh pages take the place of as many that are kept.
    for (const int64_t left = std::max<int64_t>(kept_.bytes() - size, 0); kept_.bytes() > left;) {
      unmap(kept_.take_smallest(0));
    }
    if (size > std::ssize(reserved_)) {
      unmap(std::exchange(reserved_, {}));
      reserved_ = reserve(std::max(size, kReservation));
    }
    return std::exchange(reserved_, reserved_.subspan(size)).data();
  }

  /// False if there is no room.
  bool keep(Pages run) {
    const std::scoped_lock lock(mutex_);
    if (kept_.bytes() + std::ssize(run) > kMostKeptBytes) return false;
    kept_.add(run);
    not_offered_ += std::ssize(run);
    return true;
  }

  void offer_kept() {
    const std::scoped_lock lock(mutex_);
    if (not_offered_ < kLeastOffer) return;
    not_offered_ = 0;
    for (const auto& [start, size] : kept_.by_address()) {
      // To offer a part of a huge page would split it.
      const int64_t skipped = round_up(address_of(start), kHugePage) - address_of(start);
      const int64_t whole = (static_cast<int64_t>(size) - skipped) / kHugePage * kHugePage;
      if (whole > 0) madvise(start + skipped, whole, MADV_FREE);
    }
  }

  int64_t kept_bytes() {
    const std::scoped_lock lock(mutex_);
    return kept_.bytes();
  }

 private:
  std::mutex mutex_;
  FreeRuns kept_;
  int64_t not_offered_ = 0;
  /// Address space that has not been handed out.
  Pages reserved_;
};

PageStock& stock() {
  // Never destroyed, since buffers are still freed while the process exits.
  static auto* const stocks = new PerProcess<PageStock>;
  return stocks->get([] { return PageStock(); });
}

}  // namespace

uint8_t* take(int64_t size) {
  if (size >= kSmallestMapped) return stock().take(in_whole_pages(size));
  void* memory = std::aligned_alloc(kAlignment, size);
  if (memory == nullptr) fail_to_allocate(size);
  return static_cast<uint8_t*>(memory);
}

void give_back(uint8_t* memory, int64_t size) {
  if (size < kSmallestMapped) {
    std::free(memory);
  } else if (const Pages run(memory, in_whole_pages(size)); !stock().keep(run)) {
    unmap(run);
  }
}

void offer_kept() { stock().offer_kept(); }

int64_t kept_bytes() { return stock().kept_bytes(); }

}  // namespace headrace::system_memory
