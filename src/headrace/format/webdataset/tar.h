#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "headrace/base/bytes.h"
#include "headrace/base/growing_buffer.h"

// A tar file is blocks of 512 bytes. An entry is a header block and then its data, padded to a whole block. A long name
// is split over two fields (ustar), or is the data of an entry that comes first (GNU, pax). Blocks of zeros end the
// file.
namespace headrace::tar {

inline constexpr int64_t kBlockBytes = 512;
inline constexpr int64_t kEndBytes = 2 * kBlockBytes;

enum class Kind : uint8_t { File, Link, Sparse, Other };

/// It points into the bytes that it was read from.
struct Entry {
  Kind kind = Kind::Other;
  /// What a ustar header holds apart from the name, which follows it after a slash.
  std::string_view prefix;
  std::string_view name;
  Bytes data;
  /// With all its headers, and its padding.
  int64_t stored_bytes = 0;
};

/// These two look at one block.
bool is_header(const uint8_t* block);
bool is_zeros(const uint8_t* block);

/// The entry that starts the bytes, or nothing if they end within it. Checksums are verified.
std::optional<Entry> read_entry(Bytes bytes);

/// Appends a regular file, with nothing in its header that depends on the time or the user. It is under 8 GiB.
void append_file(std::string_view name, Bytes data, GrowingBuffer& out);
/// Overwrites the start of the name in a header.
void rename(uint8_t* header, std::string_view start);

}  // namespace headrace::tar
