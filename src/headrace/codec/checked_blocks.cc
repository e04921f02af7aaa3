#include "headrace/codec/checked_blocks.h"

#include <algorithm>

#include "headrace/base/hash.h"

namespace headrace::checked_blocks {
namespace {

constexpr int64_t kChecksumBytes = sizeof(uint64_t);

int64_t stored_size(int64_t size) { return size + ceil_div(size, kBlockBytes) * kChecksumBytes; }

}  // namespace

ByteRange stored_range(ByteRange range, int64_t size) {
  const int64_t start = stored_size(round_down(range.offset, kBlockBytes));
  return {start, stored_size(std::min(round_up(range.end(), kBlockBytes), size)) - start};
}

void encode(Bytes bytes, int64_t offset, Bytes name, std::span<uint8_t> stored) {
  const uint64_t seed = hash_bytes(name);
  for (; !bytes.empty(); offset += kBlockBytes) {
    const Bytes block = bytes.first(std::min(std::ssize(bytes), kBlockBytes));
    std::ranges::copy(block, stored.begin());
    store(stored.data() + block.size(), hash_bytes(block, seed + offset));
    bytes = bytes.subspan(block.size());
    stored = stored.subspan(block.size() + kChecksumBytes);
  }
}

bool decode(Bytes stored, int64_t offset, Bytes name, std::span<uint8_t> bytes) {
  const uint64_t seed = hash_bytes(name);
  while (!bytes.empty()) {
    const int64_t skipped = offset % kBlockBytes;
    const int64_t size = std::min(std::ssize(stored) - kChecksumBytes, kBlockBytes);
    if (size <= skipped) return false;
    if (load<uint64_t>(stored.data() + size) != hash_bytes(stored.first(size), seed + offset - skipped)) return false;
    const int64_t wanted = std::min(size - skipped, std::ssize(bytes));
    copy_bytes(bytes.data(), stored.data() + skipped, wanted);
    offset += wanted;
    bytes = bytes.subspan(wanted);
    stored = stored.subspan(size + kChecksumBytes);
  }
  return true;
}

}  // namespace headrace::checked_blocks
