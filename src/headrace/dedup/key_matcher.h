#pragma once

#include <cstdint>
#include <vector>

#include "headrace/dedup/buckets.h"
#include "headrace/dedup/entries.h"

namespace headrace::dedup {

/// Finds the ids that share a key of one band. It scatters them into buckets that fit the CPU's cache, and matches
/// each bucket through a hash table.
class KeyMatcher {
 public:
  struct Output {
    /// Edges, which join each key's ids.
    ByteRange edges;
    /// One KeyedId of each key, by part.
    std::vector<Section> distinct;
  };

  /// It will be given about `count` keys. With `parts`, other units have other ids of these keys, so it passes each
  /// key on, to the unit of its part. A page that is repeated a billion times reaches that unit once from each of
  /// these.
  KeyMatcher(int64_t count, size_t parts, int64_t memory, Spill& spill);

  /// The keys of consecutive ids.
  void add_keys(Bytes keys, uint64_t first_id);
  void add_keyed_ids(Bytes entries);
  Output finish(ByteSink& sink);

 private:
  void add(KeyedId entry);

  int64_t count_;
  size_t parts_;
  /// A multiple of the parts. One more bucket holds the edges.
  size_t key_buckets_;
  Spill& spill_;
  Buckets buckets_;
};

}  // namespace headrace::dedup
