#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string_view>

#include "headrace/base/buffer.h"
#include "headrace/token/tokenizer.h"

namespace headrace {

/// Remembers the ids of the words that one thread has met, in a fixed amount of memory.
///
/// A word of up to 15 bytes is its own key, and lies with up to four ids in half a cache line. Longer words and lists
/// of ids lie in an overflow area, and when that is full everything is forgotten.
class WordCache {
 public:
  /// Encodes the words that the cache does not know.
  class Source {
   public:
    struct Result {
      TokenId* end;
      bool is_worth_keeping = true;
      /// False if what was written is left for `finish` to turn into as many ids or fewer.
      bool is_finished = true;
    };

    virtual ~Source() = default;
    /// It may call the cache again, for parts of the word.
    virtual Result encode_word(std::string_view word, bool is_part, TokenId* out) = 0;
    /// Takes all of one call's unfinished words at once, which is faster than one by one.
    virtual void finish(std::span<const std::string_view> /*words*/, bool /*are_parts*/,
                        std::span<std::span<TokenId>> /*ids*/) {}
  };

  static constexpr size_t kLongestShortWord = 15;

  explicit WordCache(Source& source);

  /// Writes the ids of the words between `bounds`, which is at most a full `Words`, and returns their end. The text is
  /// padded, and three ids past the end may be overwritten. Parts are kept apart from whole words.
  TokenId* encode(std::string_view text, std::span<const uint32_t> bounds, bool are_parts, TokenId* out);

 private:
  /// `high` ends in a byte of four bits of size, a bit for parts and, in a slot, three bits of count.
  struct Key {
    uint64_t low;
    uint64_t high;
  };

  struct Slot {
    bool holds(Key other) const { return ((key.low ^ other.low) | (key.high ^ other.high) << 3) == 0; }
    /// 0 if the ids are in the overflow area, and `ids` holds their place and number.
    uint64_t count() const { return key.high >> 61; }

    Key key;
    std::array<TokenId, 4> ids;
  };

  /// The first holds the word that was last found here, and a new word replaces the second.
  using Bucket = std::array<Slot, 2>;

  struct Unfinished;

  static bool can_hold(std::string_view word);
  static Key key_of(std::string_view word, bool is_part);
  static Key short_key(const char* word, size_t size, bool is_part);
  Bucket& bucket_of(Key key) const;
  TokenId* encode_slowly(std::string_view word, bool is_part, TokenId* out, Unfinished& unfinished);
  TokenId* finish(Unfinished& unfinished, bool are_parts, TokenId* end);
  const Slot* find(Key key, std::string_view word) const;
  void insert(Key key, std::string_view word, std::span<const TokenId> ids);

  Source& source_;
  Buffer buckets_;
  Buffer overflow_;
  int64_t overflow_used_ = 0;
};

/// Whether the word ends in a script from CJK on. Such words are often whole phrases, and seldom recur.
inline bool is_phrase(std::string_view word) {
  return word.size() > WordCache::kLongestShortWord && static_cast<uint8_t>(word[word.size() - 3]) >= 0xe3;
}

}  // namespace headrace
