#pragma once

#include <memory>
#include <span>

#include "headrace/base/growing_buffer.h"
#include "headrace/column/array.h"
#include "headrace/format/record_file.h"

namespace headrace {

/// Writes a file of records that are chosen from others, byte for byte. For one thread at a time.
class RecordCopier {
 public:
  /// `files` and the sink outlive it. With `has_lines`, a file's last line gets the line feed that it may lack.
  RecordCopier(RecordFiles& files, ByteSink& sink, Bytes header, bool has_lines);

  void copy(std::span<const Bytes> records, std::span<const bool> is_chosen);
  /// For JSON objects. Each that is chosen gains the fields of the next row of a struct array.
  void copy_with_fields(std::span<const Bytes> records, std::span<const bool> is_chosen, const Field& field,
                        const Array& additions);
  void finish();

 private:
  void add(Bytes bytes);
  void end_record();
  void write_joined();

  RecordFiles& files_;
  std::unique_ptr<ShardWriter> writer_;
  bool has_lines_;
  BufferPool pool_;
  GrowingBuffer joined_{pool_};
};

}  // namespace headrace
