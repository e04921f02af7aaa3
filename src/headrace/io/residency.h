#pragma once

#include <cstdint>

#include "headrace/base/counter.h"
#include "headrace/base/random.h"
#include "headrace/io/descriptor.h"
#include "headrace/io/range_set.h"

namespace headrace::io {

/// Unknown where the file system cannot say without reading, as on tmpfs and most network file systems.
enum class Residency : uint8_t { Warm, WarmInHugePages, Cold, Unknown };

/// Guesses whether one file's blocks are in the page cache, without waiting for the disk. Not thread-safe.
class ResidencyProbe {
 public:
  /// The block is not empty.
  Residency residency_of(const Descriptor& file, const RangeSet& block);

 private:
  Residency sample(const Descriptor& file, const RangeSet& block);

  /// A probe that misses brings in its page, so a later pass must not pick the same ones.
  Random random_{static_cast<uint64_t>(now_nanoseconds())};
  Residency latest_ = Residency::Unknown;
  int64_t bytes_until_probe_ = 0;
};

}  // namespace headrace::io
