#pragma once

#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "headrace/text/pattern.h"
#include "headrace/token/merge_table.h"
#include "headrace/token/pieces.h"
#include "headrace/token/tokenizer.h"

namespace headrace {

/// Turns normalised text into ids. Immutable.
class Model {
 public:
  /// For one thread.
  class Encoder {
   public:
    virtual ~Encoder() = default;
    /// Appends to the open row. The text is padded, and not empty.
    virtual void encode(std::string_view text, TokenRows& output) = 0;
  };

  virtual ~Model() = default;
  virtual std::unique_ptr<Encoder> make_encoder() const = 0;
};

struct BpeDefinition {
  Pieces pieces;
  std::vector<Merge> merges;
  /// With one, merging starts from bytes, and those that have no piece are dropped. Without, from characters.
  std::optional<Pattern> pattern;
  /// Whether a match of the pattern that is a piece is that token, whatever merging would give.
  bool takes_whole_words = false;
  bool splits_at_spaces = false;
  Fallback fallback;
};

std::unique_ptr<const Model> make_bpe(BpeDefinition definition);

struct UnigramDefinition {
  /// Near-ties go by the rounding of the running score, so it is kept just as the library keeps it.
  enum class Arithmetic : uint8_t {
    SentencePiece,  ///< In floats, brought back to zero when it grows large
    HuggingFace,    ///< In doubles
  };

  Pieces pieces;
  std::vector<double> scores;
  /// An unknown character scores somewhat less than this.
  double lowest_score = 0;
  Arithmetic arithmetic = Arithmetic::SentencePiece;
  /// The score then starts again at each space too.
  bool splits_at_spaces = false;
  Fallback fallback;
};

std::unique_ptr<const Model> make_unigram(const UnigramDefinition& definition);

}  // namespace headrace
