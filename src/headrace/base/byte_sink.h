#pragma once

#include <cstdint>

#include "headrace/base/bytes.h"

namespace headrace {

/// A file that is written from front to back. For one thread at a time.
class ByteSink {
 public:
  virtual ~ByteSink() = default;

  /// The bytes written so far.
  virtual int64_t size() const = 0;
  /// Writes of any size are cheap, and the bytes may be reused at once.
  virtual void write(Bytes bytes) = 0;
};

}  // namespace headrace
