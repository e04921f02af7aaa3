#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "headrace/base/buffer.h"
#include "headrace/text/utf8.h"
#include "headrace/token/cuts.h"
#include "headrace/token/tokenizer.h"

namespace headrace {

/// Encodes the words of a text, and remembers the ids of those that one thread has met, in a fixed amount of memory.
///
/// A word of up to 15 bytes is its own key, and lies with up to four ids in half a cache line. Longer words and lists
/// of ids lie in an overflow area, and when that is full everything is forgotten.
///
/// A new word may leave a gap in the output, of an id for each byte. Gaps are filled and closed many at a time, which
/// is faster than one by one.
class WordCache {
 public:
  /// Encodes the words that the cache does not know.
  class Source {
   public:
    struct NewWords {
      std::span<const std::string_view> texts;
      std::span<const bool> are_parts;
      /// Each word's gap, to be shortened to its ids.
      std::span<std::span<TokenId>> ids;
    };

    struct Result {
      TokenId* end;
      bool is_worth_keeping;
    };

    virtual ~Source() = default;
    /// Whether to encode a new word in the parts that `Cuts::split_finely` gives. Those are kept apart from words.
    virtual bool is_worth_cutting(std::string_view word) const = 0;
    /// Nothing leaves a gap for `encode_together`. A source does that for all words or for none.
    virtual std::optional<Result> encode_now(std::string_view /*word*/, TokenId* /*out*/) { return std::nullopt; }
    virtual void encode_together(const NewWords& /*words*/) {}
  };

  static constexpr size_t kLongestShortWord = 15;

  WordCache(Source& source, const Cuts& cuts);

  /// Begins a text, whose ids go to the open row.
  void start(TokenRows& output);
  /// Takes the words between `bounds`, which is at most a full `Words`. The text is padded.
  void append(std::string_view text, std::span<const uint32_t> bounds);
  /// Closes any gaps, which must be done before the output is used.
  void flush();

 private:
  /// `high` ends in a byte of four bits of size, a bit for parts and, in a slot, three bits of count.
  struct Key {
    bool operator==(const Key&) const = default;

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

  static constexpr size_t kMostGaps = 64;

  struct Gap {
    /// Among the output's ids, which may move.
    size_t start;
    /// Among the new words.
    size_t word;
  };

  /// A new word often recurs at once, and is encoded only once for all its gaps.
  struct Pending {
    std::array<Gap, kMostGaps> gaps;
    size_t gap_count = 0;
    std::array<std::string_view, kMostGaps> words;
    std::array<Key, kMostGaps> keys;
    std::array<bool, kMostGaps> are_parts;
    std::array<std::span<TokenId>, kMostGaps> ids;
    size_t word_count = 0;
    /// The last word with each hash of eight bits.
    std::array<uint8_t, 256> by_hash{};
  };

  static bool can_hold(std::string_view word);
  static Key key_of(std::string_view word, bool is_part);
  static Key short_key(const char* word, size_t size, bool is_part);
  static size_t hash_of(Key key, int bits);
  Bucket& bucket_of(Key key) const;
  /// Three ids past the end may be overwritten.
  TokenId* encode(std::string_view text, std::span<const uint32_t> bounds, bool are_parts, TokenId* out);
  TokenId* encode_slowly(std::string_view word, bool is_part, TokenId* out);
  TokenId* encode_parts(Key key, std::string_view word, TokenId* out);
  TokenId* leave_gap(Key key, std::string_view word, bool is_part, TokenId* out);
  TokenId* close_gaps(const TokenId* end);
  const Slot* find(Key key, std::string_view word) const;
  void insert(Key key, std::string_view word, std::span<const TokenId> ids);

  Source& source_;
  const Cuts& cuts_;
  Buffer buckets_;
  Buffer overflow_;
  int64_t overflow_used_ = 0;
  TokenRows* output_ = nullptr;
  Pending pending_;
  /// How many words have ever gone to the source.
  uint64_t misses_ = 0;
};

/// Whether the word ends in a script from CJK on. Such words are often whole phrases, and seldom recur.
inline bool is_phrase(std::string_view word) {
  return word.size() > WordCache::kLongestShortWord && byte_at(word, word.size() - 3) >= 0xe3;
}

}  // namespace headrace
