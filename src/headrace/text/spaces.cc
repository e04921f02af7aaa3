#include "headrace/text/spaces.h"

#include <algorithm>

#include "headrace/text/rewriter.h"
#include "headrace/text/search.h"
#include "headrace/text/unicode.h"
#include "headrace/text/utf8.h"

namespace headrace {
namespace {

/// Finds each `literal` of two bytes or more.
template <class Action>
void for_each_literal(std::string_view text, std::string_view literal, const Action& action) {
  for (size_t at = 0; (at = find_pair(text, at, literal[0], literal[1])) < text.size();) {
    at = text.substr(at).starts_with(literal) ? action(at) : at + 1;
  }
}

void replace_all(std::string& text, std::string& spare, std::string_view literal, std::string_view replacement) {
  Rewriter rewriter(text, spare);
  for_each_literal(text, literal, [&](size_t at) {
    rewriter.replace(at, literal.size(), replacement);
    return at + literal.size();
  });
  rewriter.finish();
}

}  // namespace

void replace_space_marks(std::string& text, std::string& spare) { replace_all(text, spare, kSpaceMark, " "); }

void squeeze_spaces(std::string& text, std::string& spare, std::string_view replacement) {
  if (replacement == " ") {
    spare.resize(text.size());
    spare.resize(drop_repeats(text, ' ', spare.data()));
    text.swap(spare);
    return;
  }
  Rewriter rewriter(text, spare);
  for_each_literal(text, "  ", [&](size_t at) {
    const size_t end = std::min(text.find_first_not_of(' ', at), text.size());
    rewriter.replace(at, end - at, replacement);
    return end;
  });
  rewriter.finish();
}

void separate_words(std::string& text, std::string& spare) {
  text.resize(without_final_white_space(text).size());
  if (text.empty()) return;
  text.insert(0, 1, ' ');
  const CharacterClasses& classes = CharacterClasses::get();
  for (size_t at = 0; at < text.size();) {
    const Character character = character_at(text, at);
    // Spaces of the same size keep this in place. They are squeezed next.
    if (classes.of(character.code) >= CharacterClass::Blank) std::fill_n(&text[at], character.size, ' ');
    at += character.size;
    if (at < text.size() && byte_at(text, at) < 0x80) at = find_outside(text, at, ' ', 0x7f);
  }
  squeeze_spaces(text, spare, " ");
  replace_all(text, spare, " \u2581", kSpaceMark);
}

size_t skip_white_space(std::string_view text, size_t from) {
  while (from < text.size() && is_white_space(character_at(text, from).code)) from += character_at(text, from).size;
  return from;
}

std::string_view without_final_white_space(std::string_view text) {
  while (!text.empty()) {
    const size_t last = previous_character(text, text.size());
    if (!is_white_space(character_at(text, last).code)) break;
    text = text.substr(0, last);
  }
  return text;
}

}  // namespace headrace
