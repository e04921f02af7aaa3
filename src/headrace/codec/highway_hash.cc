// The state is four rows of four 64-bit lanes, into which each packet of 32 bytes is multiplied. Lanes mix only in
// pairs until the end, so the same code serves one vector of 256 bits or two of 128.
#include "headrace/codec/highway_hash.h"

#include <algorithm>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "headrace/codec/highway_hash.cc"
#include <hwy/foreach_target.h>
// Must follow foreach_target.h.
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace headrace::HWY_NAMESPACE {
namespace {
namespace hn = hwy::HWY_NAMESPACE;

constexpr size_t kPacket = 32;
using Packet = std::array<uint8_t, kPacket>;

using Words = hn::CappedTag<uint64_t, 4>;
using Halves = hn::Repartition<uint32_t, Words>;
using Raw = hn::Repartition<uint8_t, Words>;
using Vector = hn::Vec<Words>;
constexpr size_t kStep = hn::MaxLanes(Words());
constexpr size_t kVectors = 4 / kStep;

// Digits of pi.
constexpr HighwayKey kStart0 = {0xdbe6d5d5fe4cce2f, 0xa4093822299f31d0, 0x13198a2e03707344, 0x243f6a8885a308d3};
constexpr HighwayKey kStart1 = {0x3bd39e10cb0ef593, 0xc0acf169b5f18a8c, 0xbe5466cf34e90c6c, 0x452821e638d01377};

HWY_INLINE Vector swap_halves(Vector words) {
  return hn::BitCast(Words(), hn::Reverse2(Halves(), hn::BitCast(Halves(), words)));
}

HWY_INLINE Vector low_times_high(Vector low, Vector high) {
  return hn::MulEven(hn::BitCast(Halves(), low), hn::BitCast(Halves(), hn::ShiftRight<32>(high)));
}

/// Spreads the bytes that a product mixes best over both lanes of a pair.
HWY_INLINE Vector zip(Vector words) {
  const auto order = hn::Dup128VecFromValues(Raw(), 3, 12, 2, 5, 14, 1, 15, 0, 11, 4, 10, 13, 9, 6, 8, 7);
  return hn::BitCast(Words(), hn::TableLookupBytes(hn::BitCast(Raw(), words), order));
}

struct Lanes {
  Vector sum0, sum1, product0, product1;

  HWY_INLINE void absorb(Vector input) {
    sum1 = hn::Add(sum1, hn::Add(product0, input));
    product0 = hn::Xor(product0, low_times_high(sum1, sum0));
    sum0 = hn::Add(sum0, product1);
    product1 = hn::Xor(product1, low_times_high(sum0, sum1));
    sum0 = hn::Add(sum0, zip(sum1));
    sum1 = hn::Add(sum1, zip(sum0));
  }
};

class State {
 public:
  HWY_INLINE explicit State(const HighwayKey& key) {
    for (size_t i = 0; i < kVectors; ++i) {
      const Vector own_key = hn::LoadU(Words(), &key[i * kStep]);
      const Vector start0 = hn::LoadU(Words(), &kStart0[i * kStep]);
      const Vector start1 = hn::LoadU(Words(), &kStart1[i * kStep]);
      lanes_[i] = {hn::Xor(start0, own_key), hn::Xor(start1, swap_halves(own_key)), start0, start1};
    }
  }

  HWY_INLINE void absorb(const uint8_t* packet) {
    for (size_t i = 0; i < kVectors; ++i) {
      lanes_[i].absorb(hn::BitCast(Words(), hn::LoadU(Raw(), packet + i * kStep * sizeof(uint64_t))));
    }
  }

  /// Takes 1 to 31 bytes. Those past the last whole four are stored apart.
  HWY_INLINE void absorb_rest(const uint8_t* rest, size_t size) {
    for (Lanes& lanes : lanes_) {
      lanes.sum0 = hn::Add(lanes.sum0, hn::BitCast(Words(), hn::Set(Halves(), size)));
      lanes.sum1 = hn::BitCast(Words(), hn::RotateLeftSame(hn::BitCast(Halves(), lanes.sum1), static_cast<int>(size)));
    }
    const size_t odd = size % 4;
    Packet packet{};
    std::copy_n(rest, size - odd, packet.begin());
    if (size >= 16) {
      std::copy_n(rest + size - 4, 4, &packet[28]);
    } else if (odd > 0) {
      packet[16] = rest[size - odd];
      packet[17] = rest[size - odd + odd / 2];
      packet[18] = rest[size - 1];
    }
    absorb(packet.data());
  }

  HWY_INLINE uint64_t finish() {
    for (int round = 0; round < 4; ++round) {
      // Each pair of lanes takes in the other.
      const std::array<Lanes, kVectors> before = lanes_;
      for (size_t i = 0; i < kVectors; ++i) {
        lanes_[i].absorb(swap_halves(hn::ReverseBlocks(Words(), before[kVectors - 1 - i].sum0)));
      }
    }
    const Lanes& first = lanes_[0];
    return hn::GetLane(hn::Add(hn::Add(first.sum0, first.sum1), hn::Add(first.product0, first.product1)));
  }

 private:
  std::array<Lanes, kVectors> lanes_;
};

uint64_t hash_pieces(const HighwayKey& key, std::span<const Bytes> pieces) {
  State state(key);
  Packet pending;
  size_t held = 0;
  for (Bytes piece : pieces) {
    if (held > 0) {
      const size_t taken = std::min(kPacket - held, piece.size());
      std::copy_n(piece.begin(), taken, &pending[held]);
      piece = piece.subspan(taken);
      held += taken;
      if (held < kPacket) continue;
      state.absorb(pending.data());
    }
    for (; piece.size() >= kPacket; piece = piece.subspan(kPacket)) state.absorb(piece.data());
    std::ranges::copy(piece, pending.begin());
    held = piece.size();
  }
  if (held > 0) state.absorb_rest(pending.data(), held);
  return state.finish();
}

}  // namespace
}  // namespace headrace::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace headrace {
namespace {
HWY_EXPORT(hash_pieces);
}  // namespace

uint64_t highway_hash(const HighwayKey& key, std::span<const Bytes> pieces) {
  return HWY_DYNAMIC_DISPATCH(hash_pieces)(key, pieces);
}

}  // namespace headrace
#endif
