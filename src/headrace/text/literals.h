#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "headrace/text/trie.h"

namespace headrace {

/// Searches text for any of some strings.
class Literals {
 public:
  struct Match {
    /// The text's size if there is no match.
    size_t start;
    size_t size;
    int32_t index;
  };

  explicit Literals(std::span<const std::string> strings = {});

  /// The leftmost match from `from` on, and the longest there.
  Match find(std::string_view text, size_t from) const;

 private:
  size_t next_candidate(std::string_view text, size_t from) const;

  Trie trie_;
  /// What they all start with. For special tokens that is often "<|", which a vector search finds.
  std::string shared_prefix_;
  /// For each two bytes, whether a match can start with them. Empty if there are no strings.
  std::vector<uint8_t> openings_;
};

}  // namespace headrace
