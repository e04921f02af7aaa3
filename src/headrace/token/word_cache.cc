#include "headrace/token/word_cache.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "headrace/base/buffer_pool.h"
#include "headrace/base/hash.h"
#include "headrace/text/words.h"

namespace headrace {
namespace {

constexpr int kBucketBits = 17;
constexpr int64_t kOverflowSize = 4 * kMiB;
constexpr size_t kLongestWord = 256;
constexpr uint64_t kPartBit = uint64_t{1} << 60;

struct KeyShape {
  uint64_t low_mask;
  uint64_t high_mask;
  uint64_t size_bits;
  uint64_t unused;
};

/// By a word's size. A long word keeps nothing, and so matches no slot with a count.
constexpr auto kKeyShapes = [] {
  std::array<KeyShape, WordCache::kLongestShortWord + 2> shapes{};
  const auto first_bytes = [](size_t count) { return count >= 8 ? UINT64_MAX : (uint64_t{1} << 8 * count) - 1; };
  for (uint64_t size = 0; size <= WordCache::kLongestShortWord; ++size) {
    shapes[size] = {first_bytes(size), size > 8 ? first_bytes(size - 8) : 0, size << 56};
  }
  return shapes;
}();

}  // namespace

WordCache::WordCache(Source& source, const Cuts& cuts) : source_(source), cuts_(cuts) {
  BufferPool pool;
  buckets_ = pool.allocate(sizeof(Bucket) << kBucketBits);
  overflow_ = pool.allocate(kOverflowSize);
  std::memset(buckets_.data(), 0, buckets_.size());
}

WordCache::Key WordCache::short_key(const char* word, size_t size, bool is_part) {
  const KeyShape& shape = kKeyShapes[std::min(size, kLongestShortWord + 1)];
  const auto* bytes = reinterpret_cast<const uint8_t*>(word);
  return {load<uint64_t>(bytes) & shape.low_mask,
          (load<uint64_t>(bytes + 8) & shape.high_mask) | shape.size_bits | (is_part ? kPartBit : 0)};
}

bool WordCache::can_hold(std::string_view word) { return word.size() <= kLongestWord && !is_phrase(word); }

WordCache::Key WordCache::key_of(std::string_view word, bool is_part) {
  if (word.size() <= kLongestShortWord) return short_key(word.data(), word.size(), is_part);
  // Without size bits, it is no short word's key.
  return {hash_bytes(as_bytes(word)), word.size() | (is_part ? kPartBit : 0)};
}

size_t WordCache::hash_of(Key key, int bits) {
  return (key.low * 0x9e3779b97f4a7c15 + key.high * 0xc2b2ae3d27d4eb4f) >> (64 - bits);
}

WordCache::Bucket& WordCache::bucket_of(Key key) const { return buckets_.as<Bucket>()[hash_of(key, kBucketBits)]; }

void WordCache::start(TokenRows& output) {
  output_ = &output;
  // An error may have left some.
  pending_.gap_count = pending_.word_count = 0;
}

void WordCache::append(std::string_view text, std::span<const uint32_t> bounds) {
  output_->keep_until(encode(text, bounds, false, output_->extend(bounds.back() - bounds.front())));
}

void WordCache::flush() {
  if (pending_.gap_count > 0) output_->keep_until(close_gaps(std::to_address(output_->ids().end())));
}

TokenId* WordCache::encode(std::string_view text, std::span<const uint32_t> bounds, bool are_parts, TokenId* out) {
  struct Probe {
    Key key;
    const Slot* slot;
  };
  std::array<Probe, Words::kCapacity> probes;
  const size_t count = bounds.size() - 1;
  // The compiler cannot tell that writing ids leaves this alone.
  const Bucket* const buckets = buckets_.as<Bucket>();
  const auto start_probe = [&](size_t i) {
    const Key key = short_key(&text[bounds[i]], bounds[i + 1] - bounds[i], are_parts);
    const Slot* slot = buckets[hash_of(key, kBucketBits)].data();
    probes[i] = {key, slot};
    __builtin_prefetch(slot);
  };
  const auto finish_probe = [&](size_t i) {
    const Slot& slot = *probes[i].slot;
    const uint64_t ids = slot.count();
    if (slot.holds(probes[i].key) && ids != 0) [[likely]] {
      std::memcpy(out, slot.ids.data(), sizeof slot.ids);
      out += ids;
    } else {
      out = encode_slowly({&text[bounds[i]], bounds[i + 1] - bounds[i]}, are_parts, out);
    }
  };
  // A slot is asked for well before it is needed, and the words in between are written while memory answers.
  constexpr size_t kAhead = 32;
  const size_t ahead = std::min(count, kAhead);
  for (size_t i = 0; i < ahead; ++i) start_probe(i);
  for (size_t i = ahead; i < count; ++i) {
    start_probe(i);
    finish_probe(i - kAhead);
  }
  for (size_t i = count - ahead; i < count; ++i) finish_probe(i);
  return out;
}

[[gnu::noinline]] TokenId* WordCache::encode_slowly(std::string_view word, bool is_part, TokenId* out) {
  const bool is_held = can_hold(word);
  const Key key = is_held ? key_of(word, is_part) : Key{};
  if (const Slot* slot = is_held ? find(key, word) : nullptr) {
    if (slot->count() == 0) return std::copy_n(overflow_.as<TokenId>() + slot->ids[0], slot->ids[1], out);
    std::memcpy(out, slot->ids.data(), sizeof slot->ids);
    return out + slot->count();
  }
  if (!is_part && source_.is_worth_cutting(word)) return encode_parts(key, word, out);
  ++misses_;
  const std::optional<Source::Result> result = source_.encode_now(word, out);
  if (!result) return leave_gap(key, word, is_part, out);
  if (result->is_worth_keeping) insert(key, word, {out, result->end});
  return result->end;
}

TokenId* WordCache::encode_parts(Key key, std::string_view word, TokenId* out) {
  const uint64_t earlier_misses = misses_;
  TokenId* end = out;
  Words parts;
  for (uint32_t at = 0; at < word.size(); at = parts.end()) {
    cuts_.split_finely(word, at, parts);
    end = encode(word, parts.all(), true, end);
  }
  // Otherwise the ids may hold gaps, or be right only here.
  if (misses_ == earlier_misses) insert(key, word, {out, end});
  return end;
}

TokenId* WordCache::leave_gap(Key key, std::string_view word, bool is_part, TokenId* out) {
  uint8_t& index = pending_.by_hash[hash_of(key, 8)];
  const bool recurs = index < pending_.word_count && pending_.keys[index] == key &&
                      pending_.are_parts[index] == is_part && pending_.words[index] == word;
  if (!recurs) {
    index = pending_.word_count++;
    pending_.words[index] = word;
    pending_.keys[index] = key;
    pending_.are_parts[index] = is_part;
  }
  pending_.gaps[pending_.gap_count++] = {.start = static_cast<size_t>(out - output_->ids().data()), .word = index};
  out += word.size();
  return pending_.gap_count == kMostGaps ? close_gaps(out) : out;
}

TokenId* WordCache::close_gaps(const TokenId* end) {
  TokenId* const output = output_->ids().data();
  const std::span gaps(pending_.gaps.data(), std::exchange(pending_.gap_count, 0));
  const size_t count = std::exchange(pending_.word_count, 0);
  // Backwards, so that each word gets its first gap.
  for (size_t i = gaps.size(); i-- > 0;) {
    pending_.ids[gaps[i].word] = {output + gaps[i].start, pending_.words[gaps[i].word].size()};
  }
  source_.encode_together({.texts = {pending_.words.data(), count},
                           .are_parts = {pending_.are_parts.data(), count},
                           .ids = {pending_.ids.data(), count}});
  for (size_t i = 0; i < count; ++i) insert(pending_.keys[i], pending_.words[i], pending_.ids[i]);

  TokenId* out = output + gaps[0].start;
  const auto move_up = [&](std::span<const TokenId> ids) {
    std::memmove(out, ids.data(), ids.size_bytes());
    return std::span(std::exchange(out, out + ids.size()), ids.size());
  };
  for (size_t i = 0; i < gaps.size(); ++i) {
    const auto [start, word] = gaps[i];
    const TokenId* const next_gap = i + 1 < gaps.size() ? output + gaps[i + 1].start : end;
    pending_.ids[word] = move_up(pending_.ids[word]);
    move_up({output + start + pending_.words[word].size(), next_gap});
  }
  return out;
}

const WordCache::Slot* WordCache::find(Key key, std::string_view word) const {
  auto& [first, second] = bucket_of(key);
  if (!first.holds(key)) {
    if (!second.holds(key)) return nullptr;
    std::swap(first, second);
  }
  if (word.size() <= kLongestShortWord) return &first;
  const TokenId* spelling = overflow_.as<TokenId>() + first.ids[0] + first.ids[1];
  return std::memcmp(spelling, word.data(), word.size()) == 0 ? &first : nullptr;
}

void WordCache::insert(Key key, std::string_view word, std::span<const TokenId> ids) {
  if (!can_hold(word)) return;
  Slot slot{.key = key};
  const bool is_short = word.size() <= kLongestShortWord;
  if (is_short && !ids.empty() && ids.size() <= slot.ids.size()) {
    slot.key.high |= ids.size() << 61;
    std::memcpy(slot.ids.data(), ids.data(), sizeof slot.ids);
  } else {
    const int64_t needed = std::ssize(ids) + (is_short ? 0 : ceil_div(std::ssize(word), sizeof(TokenId)));
    if (overflow_used_ + needed > kOverflowSize / int64_t{sizeof(TokenId)}) {
      std::memset(buckets_.data(), 0, buckets_.size());
      overflow_used_ = 0;
    }
    slot.ids = {static_cast<TokenId>(overflow_used_), static_cast<TokenId>(ids.size())};
    TokenId* spelling = std::ranges::copy(ids, overflow_.as<TokenId>() + overflow_used_).out;
    if (!is_short) std::memcpy(spelling, word.data(), word.size());
    overflow_used_ += needed;
  }
  Bucket& bucket = bucket_of(key);
  bucket[bucket[0].key.high == 0 ? 0 : 1] = slot;
}

}  // namespace headrace
