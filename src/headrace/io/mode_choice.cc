#include "headrace/io/mode_choice.h"

namespace headrace::io {
namespace {

constexpr int64_t kSmallFile = 256 * kKiB;

}  // namespace

IoMode choose_mode(const BlockFacts& block) {
  if (block.file_size < kSmallFile) return IoMode::Pread;
  if (block.ranges.bytes() > block.memory_limit) return IoMode::Mmap;
  if (block.residency == Residency::Cold && !block.is_worth_caching) return IoMode::Direct;
  return 2 * block.ranges.bytes() >= block.ranges.hull().size ? IoMode::Mmap : IoMode::Pread;
}

}  // namespace headrace::io
