// No pattern looks behind the start of a match. So a window of 64 bytes that starts at a word needs nothing from the
// one before: its bytes are classified into bit masks, bit arithmetic gives the starts of its words, and the next
// window begins at the last start that is certain. `match_word` takes the words that this leaves: those longer than a
// window, those at the end of the text and those with rare characters.
#include "headrace/text/split.h"

#include <algorithm>
#include <bit>

#include "headrace/base/bytes.h"
#include "headrace/text/unicode.h"
#include "headrace/text/utf8.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "headrace/text/split.cc"
#include <hwy/foreach_target.h>
// Must follow foreach_target.h.
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace headrace::HWY_NAMESPACE {
namespace {
namespace hn = hwy::HWY_NAMESPACE;

/// Bit i stands for the window's byte i, so `<< 1` means "follows" and `>> 1` "precedes".
using Mask = uint64_t;
constexpr size_t kWindow = 64;

/// A character of several bytes sets the bits of them all.
struct Window {
  Mask symbols() const { return ~(letters | digits | white); }

  /// The text from the window's start on.
  std::string_view text;
  /// The bytes up to the end of the text or the first rare character. The other masks mean nothing past them.
  Mask known = ~Mask{0};
  Mask letters = 0;
  Mask capitals = 0;
  Mask digits = 0;
  Mask white = 0;
  Mask newlines = 0;
  Mask spaces = 0;
  Mask apostrophes = 0;
  Mask slashes = 0;
  Mask wide = 0;
  Mask continuations = 0;
};

HWY_INLINE Mask bit(size_t index) { return Mask{1} << index; }
HWY_INLINE Mask lowest(Mask mask) { return mask & (0 - mask); }
HWY_INLINE Mask highest(Mask mask) { return bit(63 - hwy::Num0BitsAboveMS1Bit_Nonzero64(mask | 1)) & mask; }
HWY_INLINE size_t first_index(Mask mask) { return hwy::Num0BitsBelowLS1Bit_Nonzero64(mask); }
HWY_INLINE Mask run_starts(Mask runs) { return runs & ~(runs << 1); }
/// From each seed to the end of the run that it lies in.
HWY_INLINE Mask fill_runs(Mask seeds, Mask runs) { return (((runs + seeds) ^ runs) | seeds) & runs; }

HWY_INLINE void classify_ascii(Window& window) {
  const hn::CappedTag<uint8_t, kWindow> bytes;
  HWY_UNROLL(4)
  for (size_t at = 0; at < kWindow; at += hn::MaxLanes(bytes)) {
    const auto text = hn::LoadU(bytes, as_bytes(window.text).data() + at);
    const auto equal = [&](uint8_t byte) HWY_ATTR { return hn::Eq(text, hn::Set(bytes, byte)); };
    const auto within = [&](uint8_t low, uint8_t high) HWY_ATTR {
      // Moves the range to the bottom of the signed bytes, where one comparison finds it.
      const hn::RebindToSigned<decltype(bytes)> signed_bytes;
      const auto moved = hn::BitCast(signed_bytes, hn::Add(text, hn::Set(bytes, static_cast<uint8_t>(0x80 - low))));
      return hn::RebindMask(bytes, hn::Lt(moved, hn::Set(signed_bytes, static_cast<int8_t>(high - low - 127))));
    };
    const auto bits = [&](auto lanes) HWY_ATTR { return hn::BitsFromMask(bytes, lanes) << at; };
    window.letters |= bits(hn::Or(within('a', 'z'), within('A', 'Z')));
    window.capitals |= bits(within('A', 'Z'));
    window.digits |= bits(within('0', '9'));
    window.white |= bits(hn::Or(within('\t', '\r'), equal(' ')));
    window.newlines |= bits(hn::Or(equal('\n'), equal('\r')));
    window.spaces |= bits(equal(' '));
    window.apostrophes |= bits(equal('\''));
    window.slashes |= bits(equal('/'));
    window.wide |= bits(within(0x80, 0xff));
    window.continuations |= bits(within(0x80, 0xbf));
  }
}

HWY_INLINE void classify_wide(const Pattern& pattern, const CharacterClasses& classes, Window& window) {
  using enum CharacterClass;
  const bool is_cased = pattern.family == Pattern::Family::O200k;
  Mask letters = 0;
  Mask capitals = 0;
  Mask caseless = 0;
  for (Mask leads = window.wide & ~window.continuations & window.known; leads != 0; leads &= leads - 1) {
    const Mask lead = lowest(leads);
    const char32_t code = character_at(window.text, first_index(leads)).code;
    CharacterClass found = classes.of(code);
    if (found == Mark && !is_cased) found = pattern.marks_are_letters ? Caseless : Other;
    if (found >= Mark || (code >= kBasicPlaneSize && pattern.single_digits)) [[unlikely]] {
      window.known &= lead - 1;
      break;
    }
    letters |= lead * static_cast<Mask>(found != Other);
    capitals |= lead * static_cast<Mask>(found == Upper);
    caseless |= lead * static_cast<Mask>(found == Caseless);
  }
  const auto whole = [&](Mask leads) HWY_ATTR { return leads | fill_runs(leads << 1, window.continuations); };
  window.letters |= whole(letters);
  window.capitals |= whole(capitals);
  // Whether such a capital starts a word depends on the letters after it.
  if (is_cased) window.known &= lowest(window.capitals & whole(caseless) << 1) - 1;
}

/// Makes the contraction at `apostrophe` end a word, and returns its size, or 0 if there is none.
HWY_INLINE size_t end_contraction(const Pattern& pattern, const Window& window, Mask apostrophe, Mask& starts) {
  const size_t size = contraction_size(pattern, window.text, first_index(apostrophe));
  if (size == 0) return 0;
  const Mask after = apostrophe << size;
  starts = (starts & ~(after - (apostrophe << 1))) | after;
  return size;
}

HWY_INLINE Mask with_leading_contractions(const Pattern& pattern, const Window& window, Mask starts) {
  for (Mask left = window.apostrophes & starts & window.known; left != 0; left &= left - 1) {
    end_contraction(pattern, window, lowest(left), starts);
  }
  return starts;
}

HWY_INLINE Mask with_trailing_contractions(const Pattern& pattern, const Window& window, Mask starts) {
  for (Mask left = window.apostrophes & window.letters << 1 & window.known; left != 0; left &= left - 1) {
    const Mask apostrophe = lowest(left);
    const size_t size = end_contraction(pattern, window, apostrophe, starts);
    if (size == 0) continue;
    starts &= ~apostrophe;
    // A word takes only one.
    left &= ~(apostrophe << size);
  }
  return starts;
}

HWY_INLINE Mask gpt2_starts(const Pattern& pattern, const Window& window) {
  const Mask isolated = pattern.single_digits ? window.digits : 0;
  const Mask runs = run_starts(window.letters) | run_starts(window.digits) | run_starts(window.symbols());
  const Mask last_white = window.white & ~((window.white | isolated) >> 1);
  const Mask starts = (runs & ~(window.spaces << 1)) | isolated | run_starts(window.white) | last_white;
  return with_leading_contractions(pattern, window, starts);
}

HWY_INLINE Mask digit_starts(const Pattern& pattern, Mask digits) {
  if (pattern.single_digits) return digits;
  const Mask fourth_or_later = digits & digits << 1 & digits << 2 & digits << 3;
  Mask starts = run_starts(digits);
  for (Mask next = starts << 3 & fourth_or_later; next != 0; next = next << 3 & fourth_or_later) starts |= next;
  return starts;
}

/// A run of white space is cut after its last newline, and before its last character unless that is a newline.
HWY_INLINE Mask white_starts(const Window& window, Mask white) {
  const Mask blanks = white & ~window.newlines;
  Mask indents = blanks & (white & window.newlines) << 1;
  for (Mask ends = (blanks + indents) & window.newlines; ends != 0; ends &= ends - 1) {
    indents ^= highest(indents & (lowest(ends) - 1));
  }
  const Mask starts = indents | (blanks & ~(white >> 1));
  // A run that reaches the end of what is known may have another newline to come.
  const Mask before_open_run = (highest(window.known & ~white) << 1) - 1;
  return run_starts(white) | ((window.known & ~white) == 0 ? 0 : starts & before_open_run);
}

/// For cl100k and o200k.
HWY_INLINE Mask later_starts(const Pattern& pattern, const Window& window) {
  const bool is_cased = pattern.family == Pattern::Family::O200k;
  const Mask tails =
      fill_runs(window.symbols() << 1 & window.newlines, window.newlines | (is_cased ? window.slashes : 0));
  const Mask symbols = run_starts(window.symbols() & ~tails) & ~(window.spaces << 1);
  const Mask after_one_symbol = ((symbols << 1) + window.continuations) & ~window.continuations;
  const Mask letters = run_starts(window.letters) & ~after_one_symbol & ~((window.white & ~window.newlines) << 1);
  const Mask starts =
      symbols | letters | digit_starts(pattern, window.digits) | white_starts(window, window.white & ~tails);
  if (!is_cased) return with_leading_contractions(pattern, window, starts);
  const Mask humps = window.capitals & (window.letters & ~window.capitals) << 1;
  return with_trailing_contractions(pattern, window, starts | humps);
}

void split_windows(const Pattern& pattern, std::string_view text, uint32_t at, Words& words) {
  const CharacterClasses& classes = CharacterClasses::get();
  size_t count = 0;
  words.bounds[0] = at;
  while (at < text.size() && count < Words::kEnough) {
    Window window{.text = {text.data() + at, text.size() - at}};
    if (window.text.size() < kWindow) window.known = bit(window.text.size()) - 1;
    classify_ascii(window);
    if (window.wide != 0) classify_wide(pattern, classes, window);
    Mask starts =
        pattern.family == Pattern::Family::Gpt2 ? gpt2_starts(pattern, window) : later_starts(pattern, window);
    // A start can depend on the byte after it. The first is the end of the word before.
    starts &= window.known >> 1 & ~Mask{1};
    if (starts == 0) {
      at = match_word(pattern, text, at);
      words.bounds[++count] = at;
    } else {
      count += write_positions(starts, at, &words.bounds[count + 1]);
      at += 63 - hwy::Num0BitsAboveMS1Bit_Nonzero64(starts);
    }
  }
  words.count = count;
}

}  // namespace
}  // namespace headrace::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace headrace {
namespace {

HWY_EXPORT(split_windows);

}  // namespace

void split_words(const Pattern& pattern, std::string_view text, uint32_t from, Words& words) {
  HWY_DYNAMIC_DISPATCH(split_windows)(pattern, text, from, words);
}

}  // namespace headrace
#endif
