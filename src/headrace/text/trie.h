#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "headrace/text/utf8.h"

namespace headrace {

/// Finds which of some strings a text starts with. It is a double array: a node's child is at its base XOR the byte.
class Trie {
 public:
  static constexpr int32_t kNoKey = -1;

  /// Empty keys are left out. Of equal keys, the last counts.
  explicit Trie(std::span<const std::string> keys);

  /// Calls `action(index, size)` for each start of `text` that starts a key, from the shortest. The index is that of
  /// the key that it equals, or kNoKey.
  template <class Action>
  void walk(std::string_view text, const Action& action) const {
    const Node* nodes = nodes_.data();
    uint32_t parent = 0;
    uint32_t base = nodes[0].base;
    for (size_t at = 0; at < text.size(); ++at) {
      const uint32_t index = base ^ byte_at(text, at);
      const Node node = nodes[index];
      if (node.parent != parent) return;
      action(node.key, at + 1);
      parent = index;
      base = node.base;
    }
  }

 private:
  static constexpr uint32_t kFree = UINT32_MAX;

  struct Node {
    uint32_t parent = kFree;
    uint32_t base = 0;
    int32_t key = kNoKey;
  };

  /// A base at which a child for each of the bytes is free.
  uint32_t find_base(std::span<const uint8_t> bytes);

  /// A multiple of 256.
  std::vector<Node> nodes_;
  /// No earlier node is free.
  uint32_t first_free_ = 0;
};

}  // namespace headrace
