#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "headrace/column/schema.h"
#include "headrace/exec/parallel.h"
#include "headrace/text/code_points.h"
#include "headrace/token/encoder_pool.h"

namespace headrace {

/// Encodes texts that are in memory, on several threads. Thread-safe, but not across a fork. Keep it: it holds the
/// caches of words, and memory for results, since fresh pages cost a third as much as tokenizing.
class BatchEncoder {
 public:
  struct Options {
    Framing framing;
    int threads = 1;
    Poll poll;
  };

  explicit BatchEncoder(std::shared_ptr<const Tokenizer> tokenizer) : encoders_(std::move(tokenizer)) {}

  /// The type of the chunks that `encode` gives: a list of ids for each text. An error names the text.
  static Field field();
  /// The columns are Binary or BinaryView. A null stays null.
  std::vector<Array> encode(std::span<const Array> columns, const Options& options);
  std::vector<Array> encode(std::span<const CodePoints> texts, const Options& options);

  TokenRows encode_one(CodePoints text, Framing framing);

 private:
  static constexpr int64_t kIdleBytes = 32 * kMiB;

  struct Share;

  std::vector<Array> encode_shares(std::span<const Share> shares, std::span<const CodePoints> texts,
                                   const Options& options);
  void encode_code_points(std::span<const CodePoints> texts, Framing framing, TokenRows& output);

  EncoderPool encoders_;
  BufferPool pool_{kIdleBytes};
};

}  // namespace headrace
