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

struct WordCache::Unfinished {
  static constexpr size_t kCapacity = 16;

  std::array<std::string_view, kCapacity> words;
  std::array<std::span<TokenId>, kCapacity> ids;
  size_t count = 0;
};

WordCache::WordCache(Source& source) : source_(source) {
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

WordCache::Bucket& WordCache::bucket_of(Key key) const {
  const uint64_t hash = key.low * 0x9e3779b97f4a7c15 + key.high * 0xc2b2ae3d27d4eb4f;
  return buckets_.as<Bucket>()[hash >> (64 - kBucketBits)];
}

TokenId* WordCache::encode(std::string_view text, std::span<const uint32_t> bounds, bool are_parts, TokenId* out) {
  struct Probe {
    Key key;
    const Slot* slot;
  };
  std::array<Probe, Words::kCapacity> probes;
  Unfinished unfinished;
  const size_t count = bounds.size() - 1;
  // In two passes, so that the cache lines are all on their way before the first is needed.
  for (size_t i = 0; i < count; ++i) {
    const Key key = short_key(&text[bounds[i]], bounds[i + 1] - bounds[i], are_parts);
    probes[i] = {key, bucket_of(key).data()};
    __builtin_prefetch(probes[i].slot);
  }
  for (size_t i = 0; i < count; ++i) {
    const Slot& slot = *probes[i].slot;
    const uint64_t ids = slot.count();
    if (slot.holds(probes[i].key) && ids != 0) [[likely]] {
      std::memcpy(out, slot.ids.data(), sizeof slot.ids);
      out += ids;
    } else {
      out = encode_slowly(text.substr(bounds[i], bounds[i + 1] - bounds[i]), are_parts, out, unfinished);
    }
  }
  return finish(unfinished, are_parts, out);
}

[[gnu::noinline]] TokenId* WordCache::encode_slowly(std::string_view word, bool is_part, TokenId* out,
                                                    Unfinished& unfinished) {
  const bool is_held = can_hold(word);
  const Key key = is_held ? key_of(word, is_part) : Key{};
  if (const Slot* slot = is_held ? find(key, word) : nullptr) {
    if (slot->count() == 0) return std::copy_n(overflow_.as<TokenId>() + slot->ids[0], slot->ids[1], out);
    std::memcpy(out, slot->ids.data(), sizeof slot->ids);
    return out + slot->count();
  }
  const Source::Result result = source_.encode_word(word, is_part, out);
  if (result.is_finished) {
    if (is_held && result.is_worth_keeping) insert(key, word, {out, result.end});
    return result.end;
  }
  unfinished.words[unfinished.count] = word;
  unfinished.ids[unfinished.count] = {out, result.end};
  return ++unfinished.count == Unfinished::kCapacity ? finish(unfinished, is_part, result.end) : result.end;
}

TokenId* WordCache::finish(Unfinished& unfinished, bool are_parts, TokenId* end) {
  const size_t count = std::exchange(unfinished.count, 0);
  if (count == 0) return end;
  const auto before = unfinished.ids;
  source_.finish({unfinished.words.data(), count}, are_parts, {unfinished.ids.data(), count});
  // Closes the gaps.
  TokenId* out = before[0].data();
  for (size_t i = 0; i < count; ++i) {
    const std::string_view word = unfinished.words[i];
    const std::span<TokenId> ids = unfinished.ids[i];
    if (can_hold(word)) insert(key_of(word, are_parts), word, ids);
    TokenId* const rest = before[i].data() + before[i].size();
    TokenId* const rest_end = i + 1 < count ? before[i + 1].data() : end;
    std::memmove(out, ids.data(), ids.size_bytes());
    out += ids.size();
    std::memmove(out, rest, (rest_end - rest) * sizeof(TokenId));
    out += rest_end - rest;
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
