#pragma once

#include <cstdint>
#include <memory>
#include <span>

#include "headrace/base/bytes.h"
#include "headrace/codec/codec.h"
#include "headrace/codec/wrapping.h"

namespace headrace {

/// Decompresses piece by piece, and verifies checksums. Members or frames may follow each other.
class StreamDecoder {
 public:
  static std::unique_ptr<StreamDecoder> start(Wrapping wrapping);
  /// Null unless the codec is None, Zstd, Brotli or Bzip2.
  static std::unique_ptr<StreamDecoder> start(Codec codec);

  virtual ~StreamDecoder() = default;
  /// Moves the front of both past what it has used. If neither moves, it needs more input.
  virtual void decode(Bytes& input, std::span<uint8_t>& output) = 0;
  /// Whether the input may end here.
  virtual bool is_whole() const = 0;
};

}  // namespace headrace
