#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "headrace/token/merge_table.h"

namespace headrace {

/// Applies merges to a word's symbols, best first, in time linear in their number. For one thread.
class Merger {
 public:
  explicit Merger(const MergeTable& table) : table_(table) {}

  /// Works in place, and shortens each word. Words take turns, so that their lookups wait for memory together.
  void merge(std::span<std::span<TokenId>> words);

 private:
  TokenId* merge_in_windows(std::span<TokenId> symbols);
  void merge_window(std::span<const TokenId> symbols);

  const MergeTable& table_;

  // The last window: its symbols, and at each place where a token starts, that token and its neighbours' places.
  std::vector<TokenId> window_;
  std::vector<TokenId> tokens_;
  std::vector<uint32_t> next_;
  std::vector<uint32_t> previous_;
  /// Ranks above places.
  std::vector<uint64_t> heap_;
};

}  // namespace headrace
