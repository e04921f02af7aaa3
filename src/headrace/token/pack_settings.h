#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "headrace/token/packer.h"
#include "headrace/token/tokenizer.h"

namespace headrace {

enum class PackLayout : uint8_t { Ours, MaxText, HuggingFace, Shifted };

struct PackSettings {
  static constexpr int32_t kMaxRowLength = 1 << 24;

  /// Null if the column holds ids.
  std::shared_ptr<const Tokenizer> tokenizer;
  std::string column = "text";
  Framing framing;
  /// Whether the column holds examples, which are never split. See examples.h.
  bool has_examples = false;

  /// Zero leaves documents as they are, which only the `tokenize` job allows.
  int32_t row_length = 0;
  Packing method = Packing::BestFit;
  /// Whether a long document is cut off, keeping its EOS. Otherwise it is split.
  bool truncates = false;
  /// The rows that first fit keeps open.
  std::optional<int64_t> open_rows;

  PackLayout layout = PackLayout::Ours;
  TokenId pad = 0;
  /// Whether streams' proportions are of tokens. Otherwise they are of documents.
  bool weighs_tokens = false;
};

}  // namespace headrace
