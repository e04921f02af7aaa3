#include "headrace/text/trie.h"

#include <bit>

#include "headrace/base/error.h"

namespace headrace {

Trie::Trie(std::span<const std::string> keys) {
  // A vocabulary has two or three edges for each key.
  for (size_t slots = std::bit_ceil(6 * keys.size() + 64); slots <= kMaxEdges; slots *= 2) {
    if (try_to_build(keys, slots)) return;
  }
  fail(ErrorKind::Unsupported, "a vocabulary this large");
}

bool Trie::try_to_build(std::span<const std::string> keys, size_t slots) {
  edges_.assign(slots, {});
  shift_ = 32 - std::countr_zero(slots);
  size_t used = 0;
  for (size_t index = 0; index < keys.size(); ++index) {
    uint32_t node = kRoot;
    for (const uint8_t byte : keys[index]) {
      const uint32_t slot = find(node, byte);
      if (edges_[slot].label == kUnused && ++used > slots / 2) return false;
      edges_[slot].label = node << 8 | byte;
      node = slot;
    }
    if (node != kRoot) edges_[node].key = static_cast<int32_t>(index);
  }
  return true;
}

}  // namespace headrace
