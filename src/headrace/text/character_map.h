#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "headrace/text/literals.h"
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
  void note_first_characters(uint32_t node, std::string& prefix);
  /// The first place from `from` on where a rule may start.
  size_t next_candidate(std::string_view text, size_t from) const;

  std::vector<uint32_t> units_;
  std::string replacements_;
  std::array<bool, kBasicPlaneSize> starts_rule_{};
  /// Whether a rule starts at the byte though ASCII follows. Most start at a letter only if an accent follows.
  std::array<bool, 128> starts_ascii_rule_{};
  bool keeps_printable_ascii_ = true;
};

}  // namespace headrace
