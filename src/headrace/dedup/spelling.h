#pragma once

#include <array>
#include <cstdint>

#include "headrace/dedup/settings.h"

namespace headrace::dedup {

/// What a character becomes in normalised text, where zeros separate words. It is copied whole, in one move.
struct Spelling {
  enum class Kind : uint8_t {
    Other,
    Symbol,
    /// Starts a number that is to be folded.
    Digit,
    /// A word by itself, in a script without spaces. Its bytes start and end with a zero.
    Word,
    /// Belongs to the character before it.
    Mark,
  };

  std::array<uint8_t, 14> bytes{};
  uint8_t size = 0;
  Kind kind = Kind::Other;
};

/// By Unicode 16. Here symbols separate words only if `folds.symbols` says so.
Spelling spell(char32_t code, const Folds& folds);

}  // namespace headrace::dedup
