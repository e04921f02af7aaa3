#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "headrace/text/words.h"

namespace headrace {

/// Cuts text between characters that no piece of a vocabulary spans. A token ends there whatever the model does, so
/// the parts can be encoded alone, and they are short enough to recur. The text is padded.
class Cuts {
 public:
  /// What `split` goes by. Bytes are of eight kinds: letters, digits, spaces and so on.
  struct ByteRules {
    /// For each kind, a bit for each kind that it can always be cut from when that follows.
    std::array<uint8_t, 16> always{};
    /// The same for the kinds where it is worth asking the next table.
    std::array<uint8_t, 16> sometimes{};
    /// For each two bytes, 1 if the text can be cut between them.
    std::vector<uint8_t> between_bytes = std::vector<uint8_t>(size_t{1} << 16, 1);
  };

  /// Pieces may start and end inside characters.
  Cuts(std::span<const std::string> pieces, bool always_before_space);

  /// Gives the next parts from `from` on, going by the two bytes at each place.
  void split(std::string_view text, uint32_t from, Words& words) const;
  /// The same, going by whole characters, which finds many more cuts in scripts that are written without spaces.
  void split_finely(std::string_view text, uint32_t from, Words& words) const;

 private:
  void add(std::string_view piece);
  /// Each side is a character's bytes, or its one nearest byte where a piece holds only a part of it.
  static uint32_t junction(uint32_t before, uint32_t after);
  uint64_t is_spanned(uint32_t before, uint32_t after) const;

  ByteRules rules_;
  /// A bit for each `junction` that some piece spans. A collision only loses a cut.
  std::vector<uint64_t> spanned_;
  bool has_partial_characters_ = false;
};

}  // namespace headrace
