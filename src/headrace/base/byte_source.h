#pragma once

#include "headrace/base/buffer.h"
#include "headrace/base/bytes.h"

namespace headrace {

/// A file's bytes, as a format sees them. Thread-safe.
class ByteSource {
 public:
  virtual ~ByteSource() = default;

  virtual int64_t size() const = 0;

  /// Exactly these bytes, which may lie at any alignment. A range outside the file is a corruption error.
  /// Writing to them never changes the file, but a second read of the same range may see the change.
  virtual Buffer read(ByteRange range) = 0;

  /// Says that this very range is about to be read, once.
  virtual void will_read(ByteRange /*range*/) {}
};

}  // namespace headrace
