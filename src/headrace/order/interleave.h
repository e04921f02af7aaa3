#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace headrace {

/// A sequence in which each stream comes a given number of times, as evenly as can be, and which is never stored.
/// The streams are split in two, a rounded share of any prefix goes to each half, and so on down.
class Interleave {
 public:
  Interleave() = default;
  explicit Interleave(std::span<const int64_t> counts);
  static Interleave of_one(size_t stream, int64_t count);

  int64_t size() const { return nodes_.back().count; }
  /// An empty sequence answers for position 0 too.
  size_t stream_at(int64_t position) const;
  /// Adds, `times` over, how often each stream comes before `position`.
  void add_counts(int64_t position, int64_t times, std::span<int64_t> counts) const;

 private:
  struct Node {
    int64_t count = 0;
    size_t stream = 0;
    /// Equal in a leaf.
    size_t left = 0;
    size_t right = 0;
  };

  void add_counts(const Node& node, int64_t position, int64_t times, std::span<int64_t> counts) const;

  /// The root is the last.
  std::vector<Node> nodes_{1};
};

}  // namespace headrace
