#include "headrace/text/character_map.h"

#include <simdutf.h>

#include <algorithm>

#include "headrace/base/byte_cursor.h"
#include "headrace/text/rewriter.h"
#include "headrace/text/search.h"
#include "headrace/text/utf8.h"

namespace headrace {
namespace {

// The fields of a unit of the trie.
constexpr uint32_t kIsValue = 1U << 31;
constexpr uint32_t kHasValue = 1U << 8;
uint32_t label_of(uint32_t unit) { return unit & (kIsValue | 0xff); }
uint32_t offset_of(uint32_t unit) { return unit >> 10 << ((unit & 0x200) >> 6); }

[[noreturn]] void damaged() { corrupt("the normalisation rules are damaged"); }

}  // namespace

CharacterMap::CharacterMap(std::string_view stored) {
  ByteCursor cursor(as_bytes(stored));
  const Bytes trie = cursor.take(cursor.read<uint32_t>());
  units_.resize(trie.size() / sizeof(uint32_t));
  replacements_ = as_text(cursor.rest());
  if (units_.empty() || !simdutf::validate_utf8(replacements_.data(), replacements_.size())) damaged();
  std::memcpy(units_.data(), trie.data(), units_.size() * sizeof(uint32_t));

  std::string prefix;
  note_first_characters(root(), prefix);
  for (uint8_t first = 1; first < 0x80; ++first) {
    bool& starts = starts_ascii_rule_[first];
    const uint32_t node = child(root(), first, starts);
    for (uint8_t second = 1; second < 0x80 && !starts; ++second) {
      bool ends_rule = false;
      starts = child(node, second, ends_rule) != kNoNode;
    }
    if (starts && first >= ' ' && first <= '~') keeps_printable_ascii_ = false;
  }
}

uint32_t CharacterMap::root() const { return offset_of(units_[0]); }

uint32_t CharacterMap::child(uint32_t node, uint8_t byte, bool& ends_rule) const {
  const uint32_t index = node ^ byte;
  if (byte == 0 || index >= units_.size() || label_of(units_[index]) != byte) return kNoNode;
  ends_rule = (units_[index] & kHasValue) != 0;
  return index ^ offset_of(units_[index]);
}

void CharacterMap::note_first_characters(uint32_t node, std::string& prefix) {
  if (!prefix.empty() && prefix.size() == character_size(byte_at(prefix, 0))) {
    starts_rule_[character_at(prefix, 0).code] = true;
    return;
  }
  for (uint8_t byte = 1; byte < 0xf0; ++byte) {
    bool ends_rule = false;
    const uint32_t next = child(node, byte, ends_rule);
    if (next == kNoNode) continue;
    prefix.push_back(static_cast<char>(byte));
    if (is_continuation(byte) == (prefix.size() > 1)) note_first_characters(next, prefix);
    prefix.pop_back();
  }
}

CharacterMap::Rule CharacterMap::find_rule(std::string_view text, bool longest) const {
  Rule rule;
  uint32_t node = root();
  for (size_t size = 1; size <= text.size(); ++size) {
    bool ends_rule = false;
    node = child(node, byte_at(text, size - 1), ends_rule);
    if (node == kNoNode) break;
    if (!ends_rule) continue;
    const size_t offset = node < units_.size() ? units_[node] & ~kIsValue : replacements_.size();
    // Everything after this relies on valid UTF-8.
    if (offset >= replacements_.size() || is_continuation(byte_at(replacements_, offset))) damaged();
    if (size < text.size() && is_continuation(byte_at(text, size))) damaged();
    rule = {.size = size, .replacement = &replacements_[offset]};
    if (!longest) break;
  }
  return rule;
}

size_t CharacterMap::next_candidate(std::string_view text, size_t from) const {
  while (from < text.size()) {
    const Character character = character_at(text, from);
    if (character.size > 1) {
      if (character.code >= kBasicPlaneSize || starts_rule_[character.code]) break;
      from += character.size;
      continue;
    }
    const uint8_t next = from + 1 < text.size() ? byte_at(text, from + 1) : 0;
    if (next < 0x80 ? starts_ascii_rule_[character.code] : starts_rule_[character.code]) break;
    ++from;
    if (keeps_printable_ascii_ && next >= ' ' && next <= '~') from = find_outside(text, from, ' ', '~') - 1;
  }
  return from;
}

void CharacterMap::apply_longest(std::string& text, std::string& spare, const Literals& kept) const {
  Rewriter rewriter(text, spare);
  Literals::Match next_kept = kept.find(text, 0);
  for (size_t at = next_candidate(text, 0); at < text.size(); at = next_candidate(text, at)) {
    while (next_kept.start + next_kept.size <= at) next_kept = kept.find(text, next_kept.start + next_kept.size);
    if (next_kept.start <= at) {
      at = next_kept.start + next_kept.size;
    } else if (const Rule rule = find_rule(std::string_view(text).substr(at), true); rule.size > 0) {
      rewriter.replace(at, rule.size, rule.replacement);
      at += rule.size;
      if (next_kept.start < at) next_kept = kept.find(text, at);
    } else {
      at += character_size(byte_at(text, at));
    }
  }
  rewriter.finish();
}

CharacterMap::Rule CharacterMap::find_grapheme_rule(std::string_view text, size_t at) const {
  constexpr size_t kLongGrapheme = 6;
  const std::string_view rest = text.substr(at);
  const size_t first_size = character_size(byte_at(text, at));
  const size_t size = rest.starts_with('\n') ? 1 : grapheme_size(rest, kLongGrapheme);
  const bool is_whole = size > first_size && size < kLongGrapheme && starts_grapheme(text, at);
  Rule rule = find_rule(rest.substr(0, is_whole ? size : first_size), false);
  if (is_whole && rule.size > 0) rule.size = size;
  return rule;
}

void CharacterMap::apply_by_grapheme(std::string& text, std::string& spare) const {
  Rewriter rewriter(text, spare);
  for (size_t at = next_candidate(text, 0); at < text.size(); at = next_candidate(text, at)) {
    const Rule rule = find_grapheme_rule(text, at);
    if (rule.size > 0) rewriter.replace(at, rule.size, rule.replacement);
    at += std::max<size_t>(rule.size, character_size(byte_at(text, at)));
  }
  rewriter.finish();
}

}  // namespace headrace
