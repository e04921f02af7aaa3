#include "headrace/text/trie.h"

#include <algorithm>
#include <numeric>

namespace headrace {
namespace {

constexpr uint32_t kBlock = 256;

/// The keys that pass through a node.
struct Branch {
  uint32_t node;
  size_t depth;
  /// Each key's index, under room for its next byte.
  std::span<uint64_t> keys;
};

/// Sorts the keys by one more than their next byte, or by 0 where they end.
void sort_by_next_byte(const Branch& branch, std::span<const std::string> keys) {
  for (uint64_t& entry : branch.keys) {
    entry &= UINT32_MAX;
    if (keys[entry].size() > branch.depth) entry |= (byte_at(keys[entry], branch.depth) + uint64_t{1}) << 32;
  }
  std::ranges::sort(branch.keys);
}

}  // namespace

Trie::Trie(std::span<const std::string> keys) : nodes_(kBlock) {
  nodes_[0].parent = kFree - 1;
  std::vector<uint64_t> entries(keys.size());
  std::iota(entries.begin(), entries.end(), 0);
  std::vector<Branch> pending = {{.keys = entries}};
  std::vector<uint8_t> bytes;
  while (!pending.empty()) {
    const Branch branch = pending.back();
    pending.pop_back();
    sort_by_next_byte(branch, keys);
    bytes.clear();
    for (auto first = branch.keys.begin(); first != branch.keys.end();) {
      const uint64_t next = *first >> 32;
      const auto end = std::find_if(first, branch.keys.end(), [&](uint64_t entry) { return entry >> 32 != next; });
      if (next == 0) {
        nodes_[branch.node].key = static_cast<int32_t>(end[-1]);
      } else {
        pending.push_back({.node = bytes.emplace_back(next - 1), .depth = branch.depth + 1, .keys = {first, end}});
      }
      first = end;
    }
    if (bytes.empty()) continue;
    const uint32_t base = find_base(bytes);
    nodes_[branch.node].base = base;
    for (Branch& child : std::span(pending).last(bytes.size())) {
      child.node ^= base;
      nodes_[child.node].parent = branch.node;
    }
  }
}

uint32_t Trie::find_base(std::span<const uint8_t> bytes) {
  const auto size = static_cast<uint32_t>(nodes_.size());
  while (first_free_ < size && nodes_[first_free_].parent != kFree) ++first_free_;
  // Several children look only near the end, and leave the gaps to the many only children.
  const uint32_t from = bytes.size() == 1 ? first_free_ : std::max(first_free_, size - kBlock);
  for (uint32_t place = from; place < size; ++place) {
    const uint32_t base = place ^ bytes[0];
    if (std::ranges::all_of(bytes, [&](uint8_t byte) { return nodes_[base ^ byte].parent == kFree; })) return base;
  }
  nodes_.resize(size + kBlock);
  return size;
}

}  // namespace headrace
