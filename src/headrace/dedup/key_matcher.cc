#include "headrace/dedup/key_matcher.h"

#include <algorithm>
#include <bit>
#include <utility>

namespace headrace::dedup {
namespace {

size_t count_key_buckets(int64_t keys, size_t parts) {
  constexpr int64_t kBucketKeys = 8192;
  constexpr int64_t kMostBuckets = 2048;
  const int64_t wanted = std::clamp<int64_t>(keys / kBucketKeys, 1, kMostBuckets);
  return round_up(wanted, std::max<int64_t>(static_cast<int64_t>(parts), 1));
}

/// The first id of each key.
class FirstIds {
 public:
  explicit FirstIds(size_t expected) : entries_(expected + 1), slots_(std::bit_ceil(4 * expected + 4)) {}

  void clear() {
    std::ranges::fill(slots_, 0);
    count_ = 0;
  }

  uint64_t find_or_add(KeyedId entry) {
    uint32_t& slot = slot_of(entry.key);
    if (slot != 0) return entries_[slot - 1].id;
    entries_[count_++] = entry;
    slot = static_cast<uint32_t>(count_);
    if (count_ == entries_.size()) [[unlikely]] {
      grow();
    }
    return entry.id;
  }

  std::span<const KeyedId> entries() const { return {entries_.data(), count_}; }

 private:
  uint32_t& slot_of(uint64_t key) {
    const size_t mask = slots_.size() - 1;
    size_t index = key & mask;
    while (slots_[index] != 0 && entries_[slots_[index] - 1].key != key) index = (index + 1) & mask;
    return slots_[index];
  }

  void grow() {
    entries_.resize(count_ + count_ / 4 + 1);
    if (3 * entries_.size() <= slots_.size()) return;
    slots_.assign(2 * slots_.size(), 0);
    for (size_t i = 0; i < count_; ++i) slot_of(entries_[i].key) = static_cast<uint32_t>(i + 1);
  }

  std::vector<KeyedId> entries_;
  size_t count_ = 0;
  /// An entry's index, plus one. Most are empty, since each further probe is a mispredicted branch.
  std::vector<uint32_t> slots_;
};

}  // namespace

KeyMatcher::KeyMatcher(int64_t count, size_t parts, int64_t memory, Spill& spill)
    : count_(count),
      parts_(parts),
      key_buckets_(count_key_buckets(count, parts)),
      spill_(spill),
      buckets_(key_buckets_ + 1, sizeof(KeyedId), memory, spill) {
  static_assert(sizeof(KeyedId) == sizeof(Edge));
}

inline void KeyMatcher::add(KeyedId entry) {
  // The keys of one part have the same top bits, and the table uses the bottom ones.
  constexpr int kPartBits = 20;
  buckets_.add(part_of(parts_ > 0 ? entry.key : entry.key << kPartBits, key_buckets_), entry);
}

void KeyMatcher::add_keys(Bytes keys, uint64_t first_id) {
  for_each_entry<uint64_t>(keys, [&](uint64_t key) { add({key, first_id++}); });
}

void KeyMatcher::add_keyed_ids(Bytes entries) {
  for_each_entry<KeyedId>(entries, [this](KeyedId entry) { add(entry); });
}

KeyMatcher::Output KeyMatcher::finish(ByteSink& sink) {
  const size_t edge_bucket = key_buckets_;
  Output output;
  RunWriter writer(sink);
  FirstIds first_ids(count_ / key_buckets_);
  for (size_t bucket = 0; bucket < key_buckets_; ++bucket) {
    first_ids.clear();
    buckets_.drain(bucket, spill_, [&](Bytes entries) {
      for_each_entry<KeyedId>(entries, [&](KeyedId entry) {
        const uint64_t first = first_ids.find_or_add(entry);
        if (first != entry.id) buckets_.add(edge_bucket, Edge{entry.id, first});
      });
    });
    if (parts_ == 0 || first_ids.entries().empty()) continue;
    const size_t part = bucket / (key_buckets_ / parts_);
    if (output.distinct.empty() || output.distinct.back().bucket != part) {
      output.distinct.push_back({part, {writer.position(), 0}});
    }
    writer.write(bytes_of(first_ids.entries()));
    output.distinct.back().range.size += std::ssize(bytes_of(first_ids.entries()));
  }
  output.edges.offset = writer.position();
  buckets_.drain(edge_bucket, spill_, [&](Bytes edges) { writer.write(edges); });
  output.edges.size = writer.finish().end() - output.edges.offset;
  return output;
}

}  // namespace headrace::dedup
