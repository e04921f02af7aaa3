#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "headrace/codec/codec.h"
#include "headrace/column/schema.h"
#include "headrace/format/ipc/message.h"

namespace headrace::ipc {

/// Where one record batch's arrays lie. Arrays and their buffers are listed depth first, in schema order.
struct BatchLayout {
  struct Node {
    int64_t length;
    int64_t null_count;
  };
  /// The start of an array in each of the lists.
  struct Position {
    size_t node = 0;
    size_t buffer = 0;
    size_t view_count = 0;
  };

  /// `batch` is the RecordBatch table in `message`.
  BatchLayout(const Message& message, const Table& batch, bool big_endian);

  static int64_t rows_of(const Table& batch);

  /// Moves past one array and its descendants, checking that the lists are long enough for them.
  void pass(const Field& field, Position& position) const;

  int64_t rows;
  Codec codec = Codec::None;
  bool big_endian;
  bool has_union_validity;
  std::vector<Node> nodes;
  /// Positions in the file.
  std::vector<ByteRange> buffers;
  /// How many data buffers each BinaryView array has.
  std::vector<int64_t> view_counts;
};

inline constexpr int64_t kSizePrefixBytes = 8;

/// In a compressed batch each buffer starts with its decompressed size, or with -1 if it was left as it was, which
/// gives nothing here. `head` is the start of a buffer that takes `stored_bytes`.
std::optional<int64_t> declared_size(Bytes head, int64_t stored_bytes);

}  // namespace headrace::ipc
