#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "headrace/base/buffer.h"
#include "headrace/token/pieces.h"

namespace headrace {

struct Merge {
  TokenId left;
  TokenId right;
  /// The lowest goes first, and of equals the leftmost.
  int32_t rank;
  TokenId merged;
};

/// Every way to make a piece from two others, for models that rank pieces and not pairs.
std::vector<Merge> derive_merges(const Pieces& pieces, std::span<const int32_t> ranks);

/// Finds what two tokens merge into, without a branch.
///
/// It is a cuckoo hash table whose two hashes are bijections of the pair's 40 bits. At least the top 16 give the slot,
/// so an entry needs only the other 24 to tell its pair, and has 40 left for the rank and the merged id.
class MergeTable {
 public:
  static constexpr uint64_t kNoMerge = (uint64_t{1} << 2 * kIdBits) - 1;

  /// Of merges of the same pair, the last counts. Pairs among the 256 ids from `first_common` on are found fastest.
  explicit MergeTable(std::span<const Merge> merges, TokenId first_common = 0);

  /// A lookup whose entries are on their way from memory.
  class Lookup {
   public:
    /// The rank above the merged id, or kNoMerge.
    uint64_t result() const { return std::min({*entries_[0] ^ checks_[0], *entries_[1] ^ checks_[1], kNoMerge}); }

   private:
    friend MergeTable;
    std::array<const uint64_t*, 2> entries_;
    std::array<uint64_t, 2> checks_;
  };

  Lookup start_lookup(TokenId left, TokenId right) const {
    Lookup lookup;
    for (int side = 0; side < 2; ++side) {
      const uint64_t mixed = hash(key(left, right), side);
      lookup.entries_[side] = entries_.as<uint64_t>() + slot(mixed, side);
      lookup.checks_[side] = check(mixed);
      __builtin_prefetch(lookup.entries_[side]);
    }
    return lookup;
  }

  uint64_t find(TokenId left, TokenId right) const {
    const uint32_t row = left - first_common_;
    const uint32_t column = right - first_common_;
    return (row | column) < kCommonIds ? common_pairs_[row * kCommonIds + column] : start_lookup(left, right).result();
  }

 private:
  /// The bytes, or the commonest characters, whose pairs are half of all lookups.
  static constexpr size_t kCommonIds = 256;

  static uint64_t key(TokenId left, TokenId right) { return uint64_t{static_cast<uint32_t>(left)} << kIdBits | right; }
  /// In the top 40 bits.
  uint64_t hash(uint64_t pair, int side) const { return pair * multipliers_[side]; }
  size_t slot(uint64_t mixed, int side) const { return 2 * (mixed >> shift_) + side; }
  static uint64_t check(uint64_t mixed) { return mixed << 16; }

  bool try_to_build(std::span<const Merge> merges);

  Buffer entries_;
  TokenId first_common_;
  std::vector<uint64_t> common_pairs_;
  /// Odd numbers, shifted to the top 40 bits.
  std::array<uint64_t, 2> multipliers_{};
  int shift_ = 0;
};

}  // namespace headrace
