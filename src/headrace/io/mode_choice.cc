#include "headrace/io/mode_choice.h"

#include <algorithm>
#include <array>
#include <atomic>

#include "headrace/base/hash.h"
#include "headrace/exec/machine.h"
#include "headrace/io/alignment.h"

namespace headrace::io {
namespace {

// Below this, setting up a mapping or a direct read costs more than it saves.
constexpr int64_t kSmallFile = 256 * kKiB;
// A call to pread costs about as much as copying this many bytes.
constexpr int64_t kCallCost = 8 * kKiB;

// A mapping pays for every run of pages that it touches, and pread for its calls and its bytes. Where the cache holds
// huge pages, mapping is nearly free. Where it holds small ones, a mapped byte costs less than half as much as one that
// is copied and then read on another core, so only small and scattered columns are copied.
bool is_cheaper_to_map(const RangeSet& block) {
  const int64_t copying = block.bytes() + kCallCost * std::ssize(block.ranges());
  return copying >= block.aligned(kFaultAround).bytes() * 2 / 5;
}

// Flips the block's bit in a table that outlasts sessions. Blocks that share a bit are cached a pass early or late.
bool was_last_read_directly(const FileStatus& file, const RangeSet& block) {
  static std::array<std::atomic<uint64_t>, 16384> bits;
  const uint64_t key = hash_combine(hash_bytes(as_bytes(file.path), file.modified_nanoseconds), block.hull().offset);
  const uint64_t bit = uint64_t{1} << (key % 64);
  return (bits[key / 64 % bits.size()].fetch_xor(bit, std::memory_order_relaxed) & bit) != 0;
}

// Filling the page cache takes several times the CPU of a direct read, which a single pass never earns back. So a block
// is cached when it is found cold a second time, if it is likely to stay until the third.
bool is_worth_caching(const FileHandle& file, const RangeSet& block) {
  // The page cache counts against a control group's memory limit.
  static const int64_t capacity = available_memory();
  const int64_t working_set = file.options().working_set_bytes;
  return working_set > 0 && working_set <= capacity / 2 && was_last_read_directly(file.status(), block);
}

}  // namespace

bool is_best_copied_whole(const RangeSet& block, int64_t memory_limit) {
  const int64_t whole = block.hull().size;
  // No budget counts the gaps, so they must be few.
  return block.file_size() < kSmallFile && whole <= std::min(memory_limit, block.bytes() * 5 / 4);
}

IoMode choose_mode(const FileHandle& file, const RangeSet& block, Residency residency, int64_t memory_limit) {
  if (file.size() < kSmallFile) return IoMode::Pread;
  // Mapped pages are the kernel's to reclaim, so they need no budget.
  if (block.aligned(kPage).bytes() > memory_limit) return IoMode::Mmap;
  if (residency == Residency::Cold && !is_worth_caching(file, block)) return IoMode::Direct;
  return residency == Residency::WarmInHugePages || is_cheaper_to_map(block) ? IoMode::Mmap : IoMode::Pread;
}

}  // namespace headrace::io
