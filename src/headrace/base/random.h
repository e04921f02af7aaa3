#pragma once

#include <cstdint>
#include <initializer_list>
#include <span>
#include <utility>

#include "headrace/base/hash.h"

namespace headrace {

/// SplitMix64. Orders are defined by it, so unlike <random>'s distributions it is the same everywhere.
class Random {
 public:
  /// The parts are hashed together, so that (seed, epoch) and (seed + 1, epoch - 1) are unrelated.
  Random(std::initializer_list<uint64_t> key) {
    for (const uint64_t part : key) state_ = hash_combine(state_, part);
  }

  uint64_t next() {
    uint64_t bits = state_ += 0x9e3779b97f4a7c15;
    bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
    return bits ^ (bits >> 31);
  }

  /// In [0, bound), with a bias of at most bound / 2^64.
  uint64_t below(uint64_t bound) { return static_cast<uint64_t>((static_cast<__uint128_t>(next()) * bound) >> 64); }

  template <class T>
  void shuffle(std::span<T> items) {
    for (size_t count = items.size(); count > 1; --count) std::swap(items[count - 1], items[below(count)]);
  }

 private:
  uint64_t state_ = 0;
};

}  // namespace headrace
