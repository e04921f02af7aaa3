#pragma once

#include <map>
#include <string>

#include "headrace/base/buffer_pool.h"
#include "headrace/column/batch.h"
#include "headrace/format/mds/columns.h"

namespace headrace::mds {

struct EncodedSamples {
  Buffer bytes;
  /// A u32 for each sample: where it ends in `bytes`.
  Buffer ends;
};

/// Turns rows into samples. A shard's header needs all of them, so whoever holds them writes it. Thread-safe.
class Encoder {
 public:
  /// The schema has no Arrow encodings. `encodings` are by column name: see `column_to_store`.
  Encoder(Schema schema, const std::map<std::string, std::string>& encodings);

  const Columns& columns() const { return columns_; }
  /// The block has the schema.
  EncodedSamples encode(const Batch& block);

 private:
  Schema schema_;
  Columns columns_;
  BufferPool pool_;
};

}  // namespace headrace::mds
