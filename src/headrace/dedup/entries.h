#pragma once

#include <cstddef>
#include <cstdint>

#include "headrace/base/bytes.h"

// What the stages hand each other, stored as it lies in memory.
//
// A row is numbered among all the rows of a run, those of its references first. Rows of one block with the same
// signature are twins, and have one id between them. Ids are numbered in the same order.
namespace headrace::dedup {

/// The best of a signature's twins, which stands for them all.
struct Holder {
  /// The lowest is kept, and of equals the first.
  uint64_t rank;
  /// In its block.
  uint32_t row;
  uint32_t twins;
};

/// In place of the number of a row's signature in its block.
inline constexpr uint32_t kNoText = UINT32_MAX;
inline constexpr uint32_t kFilteredOut = UINT32_MAX - 1;

struct KeyedId {
  uint64_t key;
  uint64_t id;
};

/// Two candidates, or an id and the least of its component.
struct Edge {
  uint64_t from;
  uint64_t to;
};

/// A holder that is in a component, or has twins. Its sketch follows.
struct Member {
  uint64_t component;
  uint64_t rank;
  uint64_t row;
  uint64_t twins;
};

struct Removal {
  uint64_t row;
  uint64_t keeper;
  double similarity;
};

/// Which of `parts` equal ranges a hash lies in.
inline size_t part_of(uint64_t hash, size_t parts) { return (static_cast<__uint128_t>(hash) * parts) >> 64; }

/// `bytes` may lie at any alignment.
template <class Entry, class Action>
void for_each_entry(Bytes bytes, const Action& action) {
  for (size_t at = 0; at + sizeof(Entry) <= bytes.size(); at += sizeof(Entry)) action(load<Entry>(&bytes[at]));
}

template <class Entry>
Entry entry_at(Bytes bytes, size_t index) {
  return load<Entry>(&bytes[index * sizeof(Entry)]);
}

template <class Entries>
Bytes bytes_of(const Entries& entries) {
  return {reinterpret_cast<const uint8_t*>(entries.data()), entries.size() * sizeof(entries[0])};
}

}  // namespace headrace::dedup
