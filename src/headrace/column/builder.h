#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "headrace/base/growing_buffer.h"
#include "headrace/column/array.h"
#include "headrace/column/bitmap.h"
#include "headrace/column/schema.h"

namespace headrace {

/// Builds one array in pooled buffers, which decoders fill in place. The field has no encodings.
/// The field and the pool must outlive the builder.
class ArrayBuilder {
 public:
  ArrayBuilder(const Field& field, BufferPool& pool);

  const Field& field() const { return *field_; }
  BufferPool& pool() const { return *pool_; }
  int64_t length() const { return length_; }
  ArrayBuilder& child(size_t index) { return children_[index]; }

  /// Announces the final length, and roughly how many bytes of strings or list elements come with it.
  void expect(int64_t rows, int64_t variable_bytes = 0);
  Array finish();

  // From other arrays, which may be encoded, or have offsets of the other width.

  void append(const Array& source, int64_t start, int64_t count);
  /// Like append, but if these are all the expected rows, the result shares the source's buffers.
  /// Nobody else may use those rows' memory afterwards.
  void share(const Array& source, int64_t start, int64_t count);
  bool would_share(int64_t count) const { return length_ == 0 && count == expected_; }
  /// Appends the rows at `indices`, which are in range. The source has no encodings.
  void gather(const Array& source, std::span<const uint32_t> indices);

  /// Zeros, empty strings and empty lists.
  void append_empty(int64_t count);
  void append_nulls(int64_t count);

  // From decoders.

  /// Adds fixed-width rows, and returns their memory.
  uint8_t* extend_fixed(int64_t count) {
    length_ += count;
    return values_.extend(count * field_->shape.width);
  }
  void append_bits(const uint8_t* bits, int64_t start, int64_t count);
  /// Each flag is 0 or 1.
  void append_bools(const uint8_t* flags, int64_t count);
  /// Adds strings of these sizes, and returns the memory for their bytes.
  uint8_t* extend_binary(std::span<const uint32_t> sizes);
  uint8_t* extend_binary(int64_t count, int64_t size);
  /// Adds lists that start this many elements past the child's present end. The last runs to the child's final end.
  void extend_lists(std::span<const uint32_t> starts);
  /// Adds struct rows. The caller fills the children.
  void extend_struct(int64_t count) { length_ += count; }
  /// Sets the validity of the rows last added, from one flag each.
  void mark_last(std::span<const uint8_t> is_valid);
  /// Moves the last `values` rows of a Bool, Fixed or Binary array apart, to where the flags are 1.
  /// The rows between them are null.
  void spread_last(int64_t values, std::span<const uint8_t> is_valid);

 private:
  void append_values(const Array& source, int64_t start, int64_t count);
  void append_offsets(const Array& source, int64_t start, int64_t count);
  void append_lists_of_fixed_size(const Array& source, int64_t start, int64_t count);
  void append_union(const Array& source, int64_t start, int64_t count);
  void append_dictionary(const Array& source, int64_t start, int64_t count);
  void append_runs(const Array& source, int64_t start, int64_t count);
  void append_views(const Array& source, int64_t start, int64_t count);
  void gather_ragged(const Array& source, std::span<const uint32_t> indices);
  void gather_fixed_lists(const Array& source, std::span<const uint32_t> indices);

  /// The validity, filled with ones up to `row`, ready for that row's bit.
  BitmapBuilder& validity_from(int64_t row);
  /// The number of string bytes or list elements so far.
  int64_t ragged_end() const { return children_.empty() ? values_.size() : children_[0].length_; }
  void repeat_ragged_end(int64_t count);

  const Field* field_;
  BufferPool* pool_;
  int64_t length_ = 0;
  int64_t expected_ = -1;
  /// Ends at or after the last null: rows past it are valid.
  BitmapBuilder validity_;
  BitmapBuilder bits_;
  GrowingBuffer values_;
  /// Where each row starts. finish() adds where the last ends.
  GrowingBuffer offsets_;
  std::vector<ArrayBuilder> children_;
  std::optional<Array> shared_;
};

}  // namespace headrace
