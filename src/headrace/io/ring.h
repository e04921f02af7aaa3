#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include "headrace/io/descriptor.h"

namespace headrace::io {

struct ReadRequest {
  ByteRange range;
  uint8_t* into = nullptr;
  /// How many bytes have arrived.
  int64_t received = 0;
  /// From its submission until it, and those submitted with it, had completed.
  int64_t nanoseconds = 0;
};

/// Puts many reads before the disk at once, through io_uring. There is a ring for each thread that is reading, and
/// unlike a thread-local one it closes with the pool and is never inherited by a fork's reads. Thread-safe.
class RingPool {
 public:
  RingPool();
  ~RingPool();
  RingPool(const RingPool&) = delete;
  RingPool& operator=(const RingPool&) = delete;

  /// Tries each request once, with plain reads if io_uring is unavailable or HEADRACE_IO_URING is 0.
  /// One that fails is left short.
  void try_reading(const Descriptor& file, std::span<ReadRequest> requests);

 private:
  class Ring;

  std::unique_ptr<Ring> take();

  std::mutex mutex_;
  bool is_available_;
  std::vector<std::unique_ptr<Ring>> idle_;
};

}  // namespace headrace::io
