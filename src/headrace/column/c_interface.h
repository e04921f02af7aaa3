#pragma once

#include <cstdint>
#include <optional>

#include "headrace/column/array.h"
#include "headrace/column/batch.h"
#include "headrace/column/schema.h"

// The Arrow C data and stream interfaces, through which arrays pass to and from other libraries without a copy.
// The specification fixes these structs and their guards.
// NOLINTBEGIN(readability-identifier-naming)
extern "C" {
#ifndef ARROW_C_DATA_INTERFACE
#define ARROW_C_DATA_INTERFACE
struct ArrowSchema {
  const char* format;
  const char* name;
  const char* metadata;
  int64_t flags;
  int64_t n_children;
  ArrowSchema** children;
  ArrowSchema* dictionary;
  void (*release)(ArrowSchema*);
  void* private_data;
};

struct ArrowArray {
  int64_t length;
  int64_t null_count;
  int64_t offset;
  int64_t n_buffers;
  int64_t n_children;
  const void** buffers;
  ArrowArray** children;
  ArrowArray* dictionary;
  void (*release)(ArrowArray*);
  void* private_data;
};
#endif

#ifndef ARROW_C_STREAM_INTERFACE
#define ARROW_C_STREAM_INTERFACE
struct ArrowArrayStream {
  int (*get_schema)(ArrowArrayStream*, ArrowSchema*);
  int (*get_next)(ArrowArrayStream*, ArrowArray*);
  const char* (*get_last_error)(ArrowArrayStream*);
  void (*release)(ArrowArrayStream*);
  void* private_data;
};
#endif
}
// NOLINTEND(readability-identifier-naming)

namespace headrace {

inline constexpr int64_t kArrowNullable = 2;
inline constexpr int64_t kArrowKeysSorted = 4;

// What is exported has no encodings.
void export_field(const Field& field, ArrowSchema* out);
void export_schema(const Schema& schema, ArrowSchema* out);
void export_array(const Array& array, ArrowArray* out);
void export_batch(const Batch& batch, ArrowArray* out);

// What is imported is trusted to be valid.
Field import_field(const ArrowSchema& schema);
/// Takes `array` over: it is released with the last of the result's buffers.
Array import_array(const Field& field, ArrowArray* array);

/// Reads another library's stream of arrays, which it takes over.
class ImportedStream {
 public:
  explicit ImportedStream(ArrowArrayStream* stream);

  const Field& field() const { return field_; }
  std::optional<Array> next();

 private:
  void check(int status);

  std::shared_ptr<ArrowArrayStream> stream_;
  Field field_;
};

}  // namespace headrace
