#include "headrace/io/residency.h"

#include <sys/uio.h>

#include <cerrno>

namespace headrace::io {
namespace {

// All must hit, so that the few pages which metadata reads and earlier probes brought in do not pass for the block.
constexpr int kSamples = 4;
constexpr int64_t kBytesBetweenProbes = 16 * kMiB;

// Counts only the block's own bytes, so that small ranges, which lie near metadata, are seldom picked.
int64_t offset_of_byte(const RangeSet& block, int64_t index) {
  const ByteRange* range = block.ranges().data();
  for (; index >= range->size; ++range) index -= range->size;
  return range->offset + index;
}

}  // namespace

Residency ResidencyProbe::sample(const Descriptor& file, const RangeSet& block) {
  for (int i = 0; i < kSamples; ++i) {
    uint8_t byte = 0;
    const iovec into{.iov_base = &byte, .iov_len = 1};
    const int64_t offset = offset_of_byte(block, static_cast<int64_t>(random_.below(block.bytes())));
    if (preadv2(file.number(), &into, 1, offset, RWF_NOWAIT) < 0) {
      return errno == EAGAIN ? Residency::Cold : Residency::Unknown;
    }
  }
  return Residency::Warm;
}

Residency ResidencyProbe::residency_of(const Descriptor& file, const RangeSet& block) {
  if (bytes_until_probe_ <= 0) {
    latest_ = sample(file, block);
    bytes_until_probe_ = kBytesBetweenProbes;
  }
  bytes_until_probe_ -= block.bytes();
  return latest_;
}

}  // namespace headrace::io
