#pragma once

#include <cstdint>

// The kernels for the inside of JSON strings. They read and write up to 64 bytes past the ends that they are given.
namespace headrace::jsonl {

struct StringRun {
  /// At `stop` or up to 64 bytes past it, or else at a quote, a control character or a bad escape.
  const uint8_t* at = nullptr;
  uint8_t* out = nullptr;
  /// False if the bytes so far were all ASCII.
  bool may_be_wide = false;
};

struct StringKernels {
  /// Writes no more bytes than it takes.
  void (*unescape)(StringRun& run, const uint8_t* stop);
  /// The same, without writing.
  void (*check)(StringRun& run, const uint8_t* stop);
  /// Takes all the text, and returns the end of at most kMostEscapedBytes for each byte. It reads none past `limit`.
  uint8_t* (*escape)(const uint8_t* at, const uint8_t* end, const uint8_t* limit, uint8_t* out);
};

inline constexpr int64_t kMostEscapedBytes = 6;

/// Those for this CPU. Most strings are too short to repay a dispatch each.
StringKernels string_kernels();

/// The value of four hexadecimal digits, or over 0xffff.
uint32_t read_hex(const uint8_t* digits);

}  // namespace headrace::jsonl
