#pragma once

#include <cstdint>
#include <span>

#include "headrace/base/bytes.h"

namespace headrace {

/// A file that is written from front to back. For one thread at a time.
class ByteSink {
 public:
  virtual ~ByteSink() = default;

  /// The bytes written so far.
  virtual int64_t size() const = 0;
  /// The pieces may be reused at once. Any size is cheap, but the more that comes in one call, the less is copied.
  virtual void write_pieces(std::span<const Bytes> pieces) = 0;
  void write(Bytes bytes) { write_pieces({&bytes, 1}); }
};

}  // namespace headrace
