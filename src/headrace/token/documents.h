#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "headrace/base/error.h"
#include "headrace/token/encoder_pool.h"
#include "headrace/token/pack_settings.h"

namespace headrace {

/// One value of a column of text or of ids.
struct DocumentRef {
  const Array* column = nullptr;
  int64_t row = 0;

  /// A guide to the work that it takes.
  int64_t weight() const;
};

/// The ids of some documents. One that is null or was skipped has none.
struct Documents {
  explicit Documents(BufferPool& pool) : storage(pool) {}

  TokenRows storage;
  std::vector<std::span<const TokenId>> ids;
};

/// Turns text or stored ids into framed ids. Thread-safe. Keep it: it holds each thread's cache of words.
class DocumentEncoder {
 public:
  /// Gets a document that cannot be encoded. It throws, or else the document is skipped.
  using OnBad = std::function<void(size_t document, Error error)>;

  explicit DocumentEncoder(PackSettings settings) : settings_(std::move(settings)), encoders_(settings_.tokenizer) {}

  const PackSettings& settings() const { return settings_; }

  /// The place of the column to pack. Refuses one that is missing or has another type.
  static size_t find_column(const PackSettings& settings, const Schema& schema);

  /// The documents' columns all have this field's type.
  std::shared_ptr<Documents> encode(const Field& field, std::span<const DocumentRef> documents, const OnBad& on_bad,
                                    BufferPool& pool);

 private:
  void encode_texts(std::span<const DocumentRef> documents, const OnBad& on_bad, TextEncoder& encoder,
                    TokenRows& output) const;
  void copy_ids(const Field& element, DocumentRef document, TokenRows& output) const;

  PackSettings settings_;
  EncoderPool encoders_;
};

}  // namespace headrace
