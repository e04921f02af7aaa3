#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "headrace/token/tokenizer.h"

namespace headrace {

inline constexpr TokenId kNoToken = -1;

/// Ids, and the ranks of merges, fit in this many bits. The largest value is reserved.
inline constexpr int kIdBits = 20;
inline constexpr TokenId kIdLimit = (1 << kIdBits) - 1;

/// The text that each id stands for. Empty for ids that the model does not make from text.
using Pieces = std::vector<std::string>;

/// Grows the list to hold the id, which comes from a file.
std::string& piece_at(Pieces& pieces, int64_t id);

/// Finds ids by their text. The pieces must outlive it, and none may repeat.
class PieceIndex {
 public:
  explicit PieceIndex(std::span<const std::string> pieces);

  TokenId find(std::string_view text) const;
  void prefetch(std::string_view text) const;

 private:
  /// Where the text is, or the empty slot where it would go.
  size_t slot_of(std::string_view text, uint64_t hash) const;

  std::span<const std::string> pieces_;
  /// The id plus one, under some bits of the hash. 0 if empty.
  std::vector<uint32_t> slots_;
};

/// What becomes of a character that has no piece.
struct Fallback {
  /// Each of its bytes gets one of these, if there are any.
  std::vector<TokenId> byte_ids;
  TokenId unknown_id = kNoToken;
  /// Whether a run of such characters gets a single `unknown_id`.
  bool fuses_unknown = true;

  TokenId* write(std::string_view character, TokenId* out) const;
  /// Applies `fuses_unknown` to the output's ids from index `start` on.
  void fuse(TokenRows& output, size_t start) const;
};

/// "<0x0A>" for 10.
std::string byte_piece(int byte);

/// Writes a space for each space mark, and empties the pieces that held a real space, which no text can match.
void unmark_spaces(Pieces& pieces);

}  // namespace headrace
