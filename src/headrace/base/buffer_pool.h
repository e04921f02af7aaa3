#pragma once

#include <cstdint>
#include <memory>

#include "headrace/base/buffer.h"

namespace headrace {

/// Recycles buffers, because the first touch of fresh memory costs more than decoding into it.
/// The most recently freed buffer goes out first, while it is still in cache.
/// Thread-safe. Buffers may outlive the pool, and then go back to the system.
class BufferPool {
 public:
  static constexpr int64_t kAlignment = 64;
  /// Bytes past the end of every buffer that kernels may read and overwrite.
  static constexpr int64_t kSlack = 64;
  /// No honest request comes near this, so a larger one is a damaged length.
  static constexpr int64_t kMaxAllocation = int64_t{1} << 36;

  static constexpr int64_t kUsualIdleLimit = 256 * kMiB;

  /// Keeps at most `idle_limit` bytes for reuse.
  explicit BufferPool(int64_t idle_limit = kUsualIdleLimit);
  ~BufferPool();
  BufferPool(const BufferPool&) = delete;
  BufferPool& operator=(const BufferPool&) = delete;

  /// Uninitialised memory.
  Buffer allocate(int64_t size);
  Buffer copy(Bytes bytes);

  /// The most memory held at once, in use or idle.
  int64_t peak_bytes() const;

 private:
  class Shelves;
  std::shared_ptr<Shelves> shelves_;
};

}  // namespace headrace
