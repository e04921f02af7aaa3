#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "headrace/text/utf8.h"

namespace headrace {

/// Finds which of some strings a text starts with. Its edges lie in one hash table, which is quick to build.
class Trie {
 public:
  /// Empty keys are left out. Of equal keys, the last counts.
  explicit Trie(std::span<const std::string> keys);

  /// Calls `action(index, size)` for each key that starts `text`, from the shortest.
  template <class Action>
  void for_each_prefix(std::string_view text, const Action& action) const {
    uint32_t node = kRoot;
    for (size_t at = 0; at < text.size(); ++at) {
      node = find(node, byte_at(text, at));
      const Edge edge = edges_[node];
      if (edge.label == kUnused) return;
      if (edge.key != kNoKey) action(edge.key, at + 1);
    }
  }

 private:
  static constexpr uint32_t kMaxEdges = 1 << 23;
  static constexpr uint32_t kRoot = kMaxEdges;
  static constexpr uint32_t kUnused = UINT32_MAX;
  static constexpr int32_t kNoKey = -1;

  /// A node is named by the slot of the edge that leads to it.
  struct Edge {
    /// The parent and the byte.
    uint32_t label = kUnused;
    int32_t key = kNoKey;
  };

  /// The edge's slot, or the unused one where it would go.
  uint32_t find(uint32_t parent, uint8_t byte) const {
    const uint32_t label = parent << 8 | byte;
    uint32_t slot = (label * 0x9e3779b1U) >> shift_;
    while (edges_[slot].label != label && edges_[slot].label != kUnused) slot = (slot + 1) & (edges_.size() - 1);
    return slot;
  }

  bool try_to_build(std::span<const std::string> keys, size_t slots);

  std::vector<Edge> edges_;
  int shift_ = 0;
};

}  // namespace headrace
