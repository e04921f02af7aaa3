#include "headrace/order/interleave.h"

#include <set>
#include <utility>

#include "headrace/order/fractions.h"

namespace headrace {
namespace {

struct Split {
  /// How many of the items before the position go left.
  int64_t left_before;
  bool goes_left;
};

Split split(int64_t position, int64_t left, int64_t total) {
  const __uint128_t scaled = wide(position) * wide(left) + wide(total / 2);
  const auto before = static_cast<int64_t>(scaled / wide(total));
  return {before, static_cast<int64_t>(scaled - wide(before) * wide(total)) + left >= total};
}

}  // namespace

// Huffman's tree: heavy streams lie near the root, where they are found soonest and rounded least.
Interleave::Interleave(std::span<const int64_t> counts) {
  std::set<std::pair<int64_t, size_t>> roots;
  for (size_t stream = 0; stream < counts.size(); ++stream) {
    if (counts[stream] == 0) continue;
    roots.emplace(counts[stream], nodes_.size());
    nodes_.push_back({counts[stream], stream});
  }
  while (roots.size() > 1) {
    const auto lightest = roots.extract(roots.begin()).value();
    const auto next = roots.extract(roots.begin()).value();
    roots.emplace(lightest.first + next.first, nodes_.size());
    nodes_.push_back({lightest.first + next.first, 0, lightest.second, next.second});
  }
}

Interleave Interleave::of_one(size_t stream, int64_t count) {
  Interleave one;
  one.nodes_.back() = {count, stream};
  return one;
}

size_t Interleave::stream_at(int64_t position) const {
  const Node* node = &nodes_.back();
  while (node->left != node->right) {
    const auto [left_before, goes_left] = split(position, nodes_[node->left].count, node->count);
    position = goes_left ? left_before : position - left_before;
    node = &nodes_[goes_left ? node->left : node->right];
  }
  return node->stream;
}

void Interleave::add_counts(int64_t position, int64_t times, std::span<int64_t> counts) const {
  add_counts(nodes_.back(), position, times, counts);
}

void Interleave::add_counts(const Node& node, int64_t position, int64_t times, std::span<int64_t> counts) const {
  if (position == 0 || times == 0) return;
  if (node.left == node.right) {
    counts[node.stream] += position * times;
    return;
  }
  const int64_t left_before = split(position, nodes_[node.left].count, node.count).left_before;
  add_counts(nodes_[node.left], left_before, times, counts);
  add_counts(nodes_[node.right], position - left_before, times, counts);
}

}  // namespace headrace
