#include "headrace/dedup/normalizer.h"

#include <algorithm>
#include <string_view>

#include "headrace/text/utf8.h"

namespace headrace::dedup {
namespace {

constexpr char32_t kCodeCount = 0x110000;
/// Stands for a byte that starts no character.
constexpr char32_t kStrayByte = kCodeCount;

[[gnu::always_inline]] inline Character decode(const uint8_t* at, const uint8_t* end) {
  const char32_t lead = at[0];
  if (lead < 0x80) return {lead, 1};
  const auto follows = [&](int index) { return end - at > index && is_continuation(at[index]); };
  const auto bits = [&](int index) { return char32_t{at[index]} & 0x3f; };
  if (lead >= 0xc2 && follows(1)) {
    if (lead < 0xe0) return {(lead & 0x1f) << 6 | bits(1), 2};
    if (follows(2)) {
      if (lead < 0xf0) return {(lead & 0x0f) << 12 | bits(1) << 6 | bits(2), 3};
      if (follows(3)) {
        const char32_t code = (lead & 0x0f) << 18 | bits(1) << 12 | bits(2) << 6 | bits(3);
        if (code < kCodeCount) return {code, 4};
      }
    }
  }
  return {kStrayByte, 1};
}

}  // namespace

struct Normalizer::Cursor {
  const uint8_t* in;
  const uint8_t* end;
  size_t size = 0;
  /// The size just after the last word of one character, which a mark would still join.
  size_t word_end = SIZE_MAX;
  bool has_symbol = false;
};

Normalizer::Normalizer(const Folds& folds) : folds_(folds), pages_(kCodeCount / kPageSize) {
  ascii_.case_offset = folds.letter_case ? 'a' - 'A' : 0;
  for (uint8_t character = 0; character < 0x80; ++character) {
    const Spelling& spelling = spelling_of(character);
    if (spelling.kind != Spelling::Kind::Digit) ascii_.plain.add(character);
    if (spelling.kind == Spelling::Kind::Symbol) ascii_.symbols.add(character);
    if (spelling.bytes[0] != 0) ascii_.in_words.add(character);
  }
}

inline const Spelling& Normalizer::spelling_of(char32_t code) {
  const std::unique_ptr<Page>& page = pages_[code / kPageSize];
  if (!page) [[unlikely]] {
    fill_page(code / kPageSize);
  }
  return (*page)[code % kPageSize];
}

[[gnu::noinline]] void Normalizer::fill_page(size_t index) {
  pages_[index] = std::make_unique<Page>();
  for (size_t i = 0; i < kPageSize; ++i) (*pages_[index])[i] = spell(index * kPageSize + i, folds_);
}

Normalizer::Result Normalizer::normalize(Bytes text) {
  // Room is made a step at a time, since few texts grow at all.
  constexpr ptrdiff_t kStep = 4096;
  constexpr size_t kRoom = kStep * sizeof(Spelling) + 2 * kKernelSlack;
  Cursor cursor{text.data(), text.data() + text.size()};
  do {
    if (buffer_.size() < cursor.size + kRoom) buffer_.resize(std::max(cursor.size, text.size()) + 2 * kRoom);
    const uint8_t* stop = cursor.in + std::min(kStep, cursor.end - cursor.in);
    while (cursor.in < stop) {
      const PlainRun run = normalize_plain({cursor.in, stop}, ascii_, &buffer_[cursor.size]);
      cursor.in += run.size;
      cursor.size += run.size;
      cursor.has_symbol |= run.has_symbol;
      normalize_characters(cursor, stop);
    }
  } while (cursor.in < cursor.end);
  std::memset(&buffer_[cursor.size], 0, kKernelSlack);
  return {{buffer_.data(), cursor.size}, cursor.has_symbol};
}

// Goes on until the text ahead is ASCII for long enough to pay for a return to vectors.
void Normalizer::normalize_characters(Cursor& cursor, const uint8_t* stop) {
  using enum Spelling::Kind;
  constexpr uint64_t kHighBits = 0x8080808080808080;
  Cursor at = cursor;
  uint8_t* out = buffer_.data();
  while (at.in < stop) {
    const Character character = decode(at.in, at.end);
    if (character.code == kStrayByte) [[unlikely]] {
      out[at.size++] = *at.in++;
      continue;
    }
    const Spelling& spelling = spelling_of(character.code);
    const bool joins_word = spelling.kind == Mark && at.size == at.word_end;
    if (joins_word) --at.size;
    std::memcpy(out + at.size, &spelling, sizeof spelling);
    at.size += spelling.size;
    if (joins_word) out[at.size++] = 0;
    if (joins_word || spelling.kind == Word) at.word_end = at.size;
    at.has_symbol |= spelling.kind == Symbol;
    at.in = spelling.kind == Digit ? skip_number(at.in, at.end) : at.in + character.size;
    if (at.end - at.in >= 8 && (load<uint64_t>(at.in) & kHighBits) == 0) break;
  }
  cursor = at;
}

const uint8_t* Normalizer::skip_digits(const uint8_t* from, const uint8_t* end) {
  while (from < end) {
    const Character character = decode(from, end);
    if (character.code == kStrayByte || spelling_of(character.code).kind != Spelling::Kind::Digit) break;
    from += character.size;
  }
  return from;
}

// Digits, perhaps with one decimal separator among them.
const uint8_t* Normalizer::skip_number(const uint8_t* from, const uint8_t* end) {
  constexpr std::u32string_view kDecimalSeparators = U".,\u060c\u066b\u2396\u2397\u2398";
  const uint8_t* whole_end = skip_digits(from, end);
  if (whole_end == end) return end;
  const Character next = decode(whole_end, end);
  if (kDecimalSeparators.find(next.code) == std::u32string_view::npos) return whole_end;
  const uint8_t* fraction_end = skip_digits(whole_end + next.size, end);
  return fraction_end == whole_end + next.size ? whole_end : fraction_end;
}

}  // namespace headrace::dedup
