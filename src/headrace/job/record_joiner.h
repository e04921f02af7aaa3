#pragma once

#include <span>

#include "headrace/base/growing_buffer.h"
#include "headrace/column/array.h"
#include "headrace/format/shard_writer.h"

namespace headrace {

/// Makes blocks of a file of records from chosen records of others, byte for byte. For one thread at a time.
class RecordJoiner {
 public:
  /// With `has_lines`, a file's last line gets the line feed that it may lack.
  explicit RecordJoiner(bool has_lines) : has_lines_(has_lines) {}

  void add(Bytes record);
  void add_chosen(std::span<const Bytes> records, std::span<const bool> is_chosen);
  /// For JSON objects. Each that is chosen gains the fields of the next row of a struct array.
  void add_with_fields(std::span<const Bytes> records, std::span<const bool> is_chosen, const Field& field,
                       const Array& additions);
  /// What has been added since the last call.
  EncodedBlock take();

 private:
  bool has_lines_;
  BufferPool pool_;
  GrowingBuffer joined_{pool_};
};

}  // namespace headrace
