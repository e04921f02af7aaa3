#include "headrace/base/system_memory.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "headrace/base/bytes.h"
#include "headrace/base/error.h"

namespace headrace {
namespace {

constexpr int64_t kAlignment = 64;
// From here up memory comes straight from the kernel, so that freeing it really gives it back.
constexpr int64_t kSmallestMapped = 12 * kKiB;
constexpr int64_t kHugePage = 2 * kMiB;
constexpr int64_t kReservation = 64 * kMiB;
// A pool that stays this small, such as one that reads a footer, should not pay for clearing a huge page.
constexpr int64_t kSmallPagesFirst = 512 * kKiB;

int64_t in_whole_pages(int64_t size) {
  static const int64_t page = sysconf(_SC_PAGESIZE);
  return round_up(size, page);
}

void unmap(std::span<uint8_t> memory) {
  if (!memory.empty()) munmap(memory.data(), memory.size());
}

[[noreturn]] void fail_to_allocate(int64_t size) {
  fail(ErrorKind::Io, "out of memory: cannot allocate ", describe_size(size));
}

/// At least `size` bytes, in which huge pages begin after the first kSmallPagesFirst.
std::span<uint8_t> reserve(int64_t size) {
  const int64_t mapped = round_up(size, kHugePage) + 2 * kHugePage;
  void* start = mmap(nullptr, mapped, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (start == MAP_FAILED) fail_to_allocate(size);
  const std::span memory(static_cast<uint8_t*>(start), mapped);
  const auto address = static_cast<int64_t>(reinterpret_cast<uintptr_t>(start));
  const int64_t huge_start = round_up(address + kSmallPagesFirst, kHugePage) - address;
  madvise(&memory[huge_start], mapped - huge_start, MADV_HUGEPAGE);
  unmap(memory.first(huge_start - kSmallPagesFirst));
  return memory.subspan(huge_start - kSmallPagesFirst);
}

}  // namespace

SystemMemory::~SystemMemory() { unmap(reserved_); }

uint8_t* SystemMemory::take(int64_t size) {
  if (size < kSmallestMapped) {
    void* memory = std::aligned_alloc(kAlignment, size);
    if (memory == nullptr) fail_to_allocate(size);
    return static_cast<uint8_t*>(memory);
  }
  size = in_whole_pages(size);
  if (size > std::ssize(reserved_)) {
    unmap(std::exchange(reserved_, {}));
    reserved_ = reserve(std::max(size, kReservation));
  }
  return std::exchange(reserved_, reserved_.subspan(size)).data();
}

void SystemMemory::give_back(uint8_t* memory, int64_t size) {
  if (size < kSmallestMapped) {
    std::free(memory);
  } else {
    munmap(memory, in_whole_pages(size));
  }
}

}  // namespace headrace
