#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string_view>

#include "headrace/base/bytes.h"

namespace headrace {

/// A compression that covers a whole file.
enum class Wrapping : uint8_t { None, Gzip, Zlib, Zstd };

std::string_view wrapping_name(Wrapping wrapping);

/// By a file's first bytes. One that is known but not supported is an error.
/// Some of zlib's marks are letters, which are no mark in a file that may be text.
Wrapping recognise_wrapping(Bytes head, bool may_be_text);

/// Decompresses piece by piece, and verifies checksums. Members or frames may follow each other.
class StreamDecoder {
 public:
  static std::unique_ptr<StreamDecoder> start(Wrapping wrapping);

  virtual ~StreamDecoder() = default;
  /// Moves the front of both past what it has used. If neither moves, it needs more input.
  virtual void decode(Bytes& input, std::span<uint8_t>& output) = 0;
  /// Whether the input may end here.
  virtual bool is_whole() const = 0;
};

}  // namespace headrace
