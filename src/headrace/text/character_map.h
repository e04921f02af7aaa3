#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "headrace/text/literals.h"
#include "headrace/text/search.h"
#include "headrace/text/unicode.h"

namespace headrace {

/// SentencePiece's precompiled normalisation rules, each of which replaces a few characters.
///
/// They are stored as a 32-bit size, a double-array trie of that many bytes (darts-clone's), and the replacements,
/// each ended by a zero. The trie's values are offsets of replacements.
class CharacterMap {
 public:
  explicit CharacterMap(std::string_view stored);

  /// As SentencePiece applies them: the longest rule at each place, but none where one of `kept` matches.
  void apply_longest(std::string& text, std::string& spare, const Literals& kept) const;

  /// As Hugging Face tokenizers applies them: a grapheme of under six bytes is replaced whole by the shortest rule
  /// that starts it, and others a character at a time.
  void apply_by_grapheme(std::string& text, std::string& spare) const;

  bool can_produce(std::string_view part) const { return replacements_.find(part) != std::string::npos; }

 private:
  static constexpr uint32_t kNoNode = UINT32_MAX;

  struct Rule {
    /// Of what it replaces. 0 if there is no rule.
    size_t size = 0;
    std::string_view replacement;
  };

  /// A node is named by the offset of its children.
  uint32_t root() const;
  uint32_t child(uint32_t node, uint8_t byte, bool& ends_rule) const;
  Rule find_rule(std::string_view text, bool longest) const;
  Rule find_grapheme_rule(std::string_view text, size_t at) const;
  /// Calls `action(character, node, ends_rule)` for each character that leads on from the node.
  template <class Action>
  void for_each_character(uint32_t node, std::string& prefix, const Action& action) const;
  /// Calls `apply(at)`, which returns the size that it has dealt with, at each place where a rule may start.
  template <class Apply>
  void for_each_candidate(std::string_view text, const Apply& apply) const;

  std::vector<uint32_t> units_;
  std::string replacements_;
  /// For each character, whether it is a rule, and whether it comes second in one. A rule's first character says less:
  /// most letters start one, with an accent. The last entry is for all the other planes.
  std::array<uint8_t, kBasicPlaneSize + 1> signs_{};
  /// For an ASCII character whose only rule gives one byte, such as a newline's, that byte. Otherwise 0.
  std::array<char, 256> plain_replacements_{};
  /// The first bytes of the characters that have a sign.
  ByteSet sign_leads_;
};

}  // namespace headrace
