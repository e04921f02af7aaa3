#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "headrace/base/growing_buffer.h"
#include "headrace/column/array.h"
#include "headrace/format/jsonl/strings.h"
#include "headrace/format/literal/calendar.h"
#include "headrace/format/literal/type.h"

namespace headrace::jsonl {

/// Writes some numbers, each with a comma after it, and returns the end.
using PrintNumbers = char* (*)(const uint8_t* stored, int64_t count, char* out);

/// Writes an array's rows as JSON, on one line and without spaces, so that the decoder reads back the same values.
/// NaN and Infinity are spelled as Python's `json` reads them. Text is not checked for being UTF-8.
class Printer {
 public:
  /// The type `can_be_written_out`. The field and the array must outlive the printer.
  Printer(const Field& field, const Array& array, BufferPool& pool);

  void append(int64_t row, GrowingBuffer& out) const;

 private:
  const uint8_t* stored_at(int64_t row) const {
    return array_->values.data() + (array_->offset + row) * array_->shape.width;
  }
  void append_numbers(int64_t first, int64_t count, GrowingBuffer& out) const;
  void append_fixed(const uint8_t* stored, GrowingBuffer& out) const;
  void append_json_text(Bytes text, GrowingBuffer& out) const;
  void append_items(int64_t first, int64_t end, GrowingBuffer& out) const;
  void append_members(int64_t stored_row, GrowingBuffer& out) const;

  const Field* field_;
  const Array* array_;
  BufferPool* pool_;
  literal::Type type_;
  /// Null unless the array holds integers or floats.
  PrintNumbers print_numbers_;
  StringKernels kernels_ = string_kernels();
  literal::Calendar calendar_;
  int scale_ = 0;
  /// What comes before this member of a struct, such as `,"text":`.
  Buffer lead_;
  std::vector<Printer> children_;
};

}  // namespace headrace::jsonl
