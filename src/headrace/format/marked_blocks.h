#pragma once

#include <array>
#include <bit>
#include <cstdint>

namespace headrace {

/// Sends for a block that a search will come to. The processor does not look past the end of a mapped page itself.
[[gnu::always_inline]] inline void prefetch_text(const uint8_t* at) {
  constexpr size_t kDistance = 2 << 10;
  __builtin_prefetch(at + kDistance);
}

/// Turns masks with a bit for each of 64 bytes into offsets. Whether a block has a mark is unpredictable, so those that
/// have none are first dropped without a branch. It is inlined, and so takes the instructions of its caller's target.
class MarkedBlocks {  // NOLINT(*-member-init): only what has been added is read.
 public:
  static constexpr size_t kMostBytes = 16 << 10;

  /// For blocks of at most kMostBytes in all.
  [[gnu::always_inline]] void add(uint64_t marks, uint32_t offset) {
    marks_[count_] = marks;
    offsets_[count_] = offset;
    count_ += static_cast<uint16_t>(marks != 0);
  }

  /// Returns the end. It writes whole groups, since a loop over single bits would end unpredictably.
  template <int kGroup>
  [[gnu::always_inline]] uint32_t* write_offsets(uint32_t* out) const {
    for (uint32_t block = 0; block < count_; ++block) {
      uint64_t marks = marks_[block];
      const uint32_t offset = offsets_[block];
      uint32_t* end = out + std::popcount(marks);
      for (; out < end; out += kGroup) {
#pragma GCC unroll 12
        for (int i = 0; i < kGroup; ++i, marks &= marks - 1) {
          // The top bit spares the compiler a branch for none.
          out[i] = offset + std::countr_zero(marks | uint64_t{1} << 63);
        }
      }
      out = end;
    }
    return out;
  }

 private:
  std::array<uint64_t, kMostBytes / 64> marks_;
  std::array<uint32_t, kMostBytes / 64> offsets_;
  /// Of a type that no mask or offset can alias.
  uint16_t count_ = 0;
};

}  // namespace headrace
