#include "headrace/text/character_map.h"

#include <algorithm>
#include <bit>

#include "headrace/base/byte_cursor.h"
#include "headrace/base/utf8.h"
#include "headrace/text/rewriter.h"
#include "headrace/text/utf8.h"

namespace headrace {
namespace {

// The fields of a unit of the trie.
constexpr uint32_t kIsValue = 1U << 31;
constexpr uint32_t kHasValue = 1U << 8;
uint32_t label_of(uint32_t unit) { return unit & (kIsValue | 0xff); }
uint32_t offset_of(uint32_t unit) { return unit >> 10 << ((unit & 0x200) >> 6); }

constexpr uint8_t kIsRule = 1;
constexpr uint8_t kComesSecond = 2;

[[noreturn]] void damaged() { corrupt("the normalisation rules are damaged"); }

}  // namespace

CharacterMap::CharacterMap(std::string_view stored) {
  ByteCursor cursor(as_bytes(stored));
  const Bytes trie = cursor.take(cursor.read<uint32_t>());
  units_.resize(trie.size() / sizeof(uint32_t));
  replacements_ = as_text(cursor.rest());
  if (units_.empty() || !is_utf8(replacements_)) damaged();
  std::memcpy(units_.data(), trie.data(), units_.size() * sizeof(uint32_t));

  // A damaged trie can loop, and so hold far more rules than any real one.
  int64_t steps_left = int64_t{1} << 22;
  const auto note = [&](std::string_view character, uint8_t sign) {
    if (--steps_left == 0) damaged();
    if (sign == 0) return;
    signs_[std::min(character_at(character, 0).code, kBasicPlaneSize)] |= sign;
    sign_leads_.add(byte_at(character, 0));
  };
  std::string first_prefix;
  std::string second_prefix;
  for_each_character(root(), first_prefix, [&](std::string_view first, uint32_t node, bool ends_rule) {
    note(first, ends_rule ? kIsRule : 0);
    bool is_plain = ends_rule && first.size() == 1;
    for_each_character(node, second_prefix, [&](std::string_view second, uint32_t /*node*/, bool /*ends_rule*/) {
      note(second, kComesSecond);
      is_plain = false;
    });
    const std::string_view replacement = is_plain ? find_rule(first, true).replacement : "";
    if (replacement.size() == 1) plain_replacements_[byte_at(first, 0)] = replacement[0];
  });
}

uint32_t CharacterMap::root() const { return offset_of(units_[0]); }

uint32_t CharacterMap::child(uint32_t node, uint8_t byte, bool& ends_rule) const {
  const uint32_t index = node ^ byte;
  if (byte == 0 || index >= units_.size() || label_of(units_[index]) != byte) return kNoNode;
  ends_rule = (units_[index] & kHasValue) != 0;
  return index ^ offset_of(units_[index]);
}

template <class Action>
void CharacterMap::for_each_character(uint32_t node, std::string& prefix, const Action& action) const {
  const uint8_t end = prefix.empty() ? 0xf5 : 0xc0;
  for (uint8_t byte = prefix.empty() ? 1 : 0x80; byte < end; ++byte) {
    bool ends_rule = false;
    const uint32_t next = child(node, byte, ends_rule);
    if (next == kNoNode || (prefix.empty() && is_continuation(byte))) continue;
    prefix.push_back(static_cast<char>(byte));
    if (prefix.size() == character_size(byte_at(prefix, 0))) {
      action(prefix, next, ends_rule);
    } else {
      for_each_character(next, prefix, action);
    }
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

template <class Apply>
void CharacterMap::for_each_candidate(std::string_view text, const Apply& apply) const {
  size_t done = 0;
  for (size_t block = 0; block < text.size(); block += 64) {
    for (uint64_t leads = sign_leads_.find(text, block); leads != 0; leads &= leads - 1) {
      const size_t at = block + std::countr_zero(leads);
      const uint8_t signs = signs_[std::min(character_at(text, at).code, kBasicPlaneSize)];
      if ((signs & kComesSecond) != 0 && at > done) {
        const size_t before = previous_character(text, at);
        done = before + apply(before);
      }
      if ((signs & kIsRule) != 0 && at >= done) done = at + apply(at);
    }
  }
}

void CharacterMap::apply_longest(std::string& text, std::string& spare, const Literals& kept) const {
  Rewriter rewriter(text, spare);
  Literals::Match next_kept = kept.find(text, 0);
  for_each_candidate(text, [&](size_t at) -> size_t {
    while (next_kept.start + next_kept.size <= at) next_kept = kept.find(text, next_kept.start + next_kept.size);
    if (next_kept.start <= at) return next_kept.start + next_kept.size - at;
    if (const char plain = plain_replacements_[byte_at(text, at)]; plain != 0) {
      text[at] = plain;
      return 1;
    }
    const Rule rule = find_rule(std::string_view(text).substr(at), true);
    if (rule.size == 0) return character_size(byte_at(text, at));
    rewriter.replace(at, rule.size, rule.replacement);
    if (next_kept.start < at + rule.size) next_kept = kept.find(text, at + rule.size);
    return rule.size;
  });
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
  for_each_candidate(text, [&](size_t at) {
    const Rule rule = find_grapheme_rule(text, at);
    if (rule.size > 0) rewriter.replace(at, rule.size, rule.replacement);
    return std::max<size_t>(rule.size, character_size(byte_at(text, at)));
  });
  rewriter.finish();
}

}  // namespace headrace
