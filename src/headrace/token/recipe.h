#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "headrace/token/model.h"

namespace headrace {

/// Changes a text. The second string is working memory.
using TextStep = std::function<void(std::string&, std::string&)>;

/// Text that is one token wherever it occurs.
struct LiteralToken {
  std::string text;
  TokenId id = kNoToken;
  /// Whether it swallows the white space on that side.
  bool strips_left = false;
  bool strips_right = false;
};

/// What a tokenizer file says, in the order in which it is applied. Literal tokens cut the text into segments, and
/// what follows them treats each segment as a text of its own.
struct Recipe {
  /// Which segments get a space in front, unless they have one.
  enum class Prefix : uint8_t { None, First, All };

  std::vector<LiteralToken> raw_tokens;
  std::vector<TextStep> normalisers;
  std::vector<LiteralToken> normalised_tokens;
  std::vector<TextStep> preparers;
  Prefix prefix = Prefix::None;
  std::unique_ptr<const Model> model;

  int64_t vocabulary_size = 0;
  /// The tokens that a user might name as BOS, EOS or padding.
  std::vector<std::pair<std::string, TokenId>> special_tokens;
  /// The texts of the "bos", "eos", "pad" and "unk" tokens, as far as the file names them.
  std::vector<std::pair<std::string, std::string>> roles;
};

// Each reader throws Unsupported, with a noun phrase, for whatever it could not encode exactly as the file's own
// library does. It may be left to that library.
Recipe read_hugging_face(std::string_view json);
Recipe read_sentencepiece(std::string_view model);
/// Such a file holds neither the pattern nor special tokens.
Recipe read_tiktoken(std::string_view ranks, std::string_view expression);

std::shared_ptr<const Tokenizer> make_tokenizer(Recipe recipe, uint64_t fingerprint);

}  // namespace headrace
