#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "headrace/column/batch.h"
#include "headrace/token/documents.h"

namespace headrace {

/// Turns the documents of one unit of `tokenize` into rows to store. For one thread at a time.
/// Without a row length each document is a list of ids, which is null if the document is. Otherwise rows are packed.
class Tokenization {
 public:
  /// All units share the encoder.
  Tokenization(std::shared_ptr<DocumentEncoder> encoder, int threads);

  /// Lists hold uint16 where the vocabulary allows.
  static Schema schema_for(const PackSettings& settings);

  /// Packed rows are held back until their group is complete. `on_bad` is called on this thread, in order,
  /// with a document counted from the start of the unit.
  Batch push(const Field& field, const Array& column, const DocumentEncoder::OnBad& on_bad);
  /// The rows that were held back.
  Batch finish();

 private:
  using Chunks = std::vector<std::shared_ptr<const Documents>>;

  Chunks encode(const Field& field, const Array& column, const DocumentEncoder::OnBad& on_bad,
                std::vector<uint8_t>& is_valid);
  Batch list(const Chunks& chunks, std::span<const uint8_t> is_valid);
  Batch pack(const Chunks& chunks);
  Batch lay_out_groups(std::span<const PackedRows> groups);

  PackSettings settings_;
  std::shared_ptr<DocumentEncoder> encoder_;
  int threads_;
  std::shared_ptr<const Schema> schema_;
  BufferPool pool_;
  int64_t documents_ = 0;
  Packer packer_;
  /// Those that the open group points into.
  Chunks held_;
};

}  // namespace headrace
