#include "headrace/job/value_stream.h"

#include <algorithm>
#include <array>
#include <type_traits>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "headrace/job/value_stream.cc"
#include <hwy/foreach_target.h>
// Must follow foreach_target.h.
#include <hwy/highway.h>

// Every step here is integer arithmetic or an exact conversion. Nothing rounds, so no target can differ.
HWY_BEFORE_NAMESPACE();
namespace headrace::HWY_NAMESPACE {
namespace {
namespace hn = hwy::HWY_NAMESPACE;

template <class Lane>
using Lanes = hn::CappedTag<Lane, ValueStream::kMargin / sizeof(Lane)>;

// SplitMix64's output function, as in `Random`.
template <class Words>
Words mix(Words words) {
  const hn::DFromV<Words> lanes;
  words = hn::Mul(hn::Xor(words, hn::ShiftRight<30>(words)), hn::Set(lanes, 0xbf58476d1ce4e5b9));
  words = hn::Mul(hn::Xor(words, hn::ShiftRight<27>(words)), hn::Set(lanes, 0x94d049bb133111eb));
  return hn::Xor(words, hn::ShiftRight<31>(words));
}

// The bytes of SplitMix64's sequence from the state `key`, where the state at any word is one multiplication away.
void random_bytes(uint64_t key, int64_t first, int64_t count, uint8_t* out) {
  constexpr uint64_t kGamma = 0x9e3779b97f4a7c15;
  const Lanes<uint64_t> words;
  const hn::Repartition<uint8_t, decltype(words)> bytes;
  const auto gamma = hn::Set(words, kGamma);
  const auto stride = hn::Set(words, kGamma * hn::Lanes(words));
  auto states = hn::Add(hn::Set(words, key), hn::Mul(hn::Iota(words, first / 8 + 1), gamma));
  const auto step = static_cast<int64_t>(hn::Lanes(bytes));
  HWY_UNROLL(4)
  for (int64_t at = -(first % 8); at < count; at += step) {
    hn::StoreU(hn::BitCast(bytes, mix(states)), bytes, out + at);
    states = hn::Add(states, stride);
  }
}

// A rank of `octave` + 1 binary digits, less one, so that the commonest is 0. With equally likely octaves, a rank's
// probability is inversely proportional to it, to within a factor of two: Zipf's law.
template <class Draws>
Draws rank_in_octave(Draws draws, Draws octave) {
  const hn::DFromV<Draws> lanes;
  const auto digits = hn::Or(draws, hn::Set(lanes, 1U << 31));
  return hn::Sub(hn::Shr(digits, hn::Sub(hn::Set(lanes, 31), octave)), hn::Set(lanes, 1));
}

// From 0 to `octaves` - 1, by the lowest byte, which no rank uses.
template <class Draws>
Draws pick_octave(Draws draws, int octaves) {
  const hn::DFromV<Draws> lanes;
  return hn::ShiftRight<8>(hn::Mul(hn::And(draws, hn::Set(lanes, 0xff)), hn::Set(lanes, octaves)));
}

// From -510 to 510, bell-shaped.
template <class Draws>
Draws centred_byte_sum(Draws draws) {
  const hn::DFromV<Draws> lanes;
  const auto even_bytes = hn::Set(lanes, 0x00ff00ff);
  const auto pairs = hn::Add(hn::And(draws, even_bytes), hn::And(hn::ShiftRight<8>(draws), even_bytes));
  return hn::Sub(hn::ShiftRight<16>(hn::Add(pairs, hn::ShiftLeft<16>(pairs))), hn::Set(lanes, 510));
}

/// Turns 32 random bits into a `Value`. Each distribution makes an integer, which for a float is then scaled.
template <class Value>
class Skewer {
 public:
  static void generate(const ValueStream& stream, int64_t first, int64_t count, uint8_t* out) {
    constexpr int64_t kChunk = 1024;
    constexpr int64_t kMargin = ValueStream::kMargin / sizeof(uint32_t);
    alignas(64) std::array<uint32_t, kMargin + kChunk + 2 * kMargin> chunk;
    uint32_t* draws = &chunk[kMargin];
    for (int64_t done = 0; done < count; done += kChunk) {
      const int64_t size = std::min(kChunk, count - done);
      // The last vector reads past `size`.
      random_bytes(stream.key, 4 * (first + done), 4 * (size + kMargin), reinterpret_cast<uint8_t*>(draws));
      skew(stream, draws, size, reinterpret_cast<Value*>(out) + done);
    }
  }

 private:
  static constexpr bool kIsFloat = !std::is_integral_v<Value>;
  static constexpr bool kIsWide = sizeof(Value) == 8;
  using Integer = std::conditional_t<kIsWide, int64_t, int32_t>;
  using Integers = Lanes<Integer>;
  using Draws = hn::Rebind<uint32_t, Integers>;
  using Values = hn::Rebind<Value, Integers>;

  // The binary digits of the non-negative integers that a `Value` holds exactly.
  static constexpr int kDigits = [] {
    if constexpr (kIsFloat) {
      return hwy::MantissaBits<Value>() + 1;
    } else {
      return 8 * static_cast<int>(sizeof(Value)) - 1;
    }
  }();

  static void skew(const ValueStream& stream, const uint32_t* draws, int64_t count, Value* out) {
    const int octaves = std::min(stream.range_bits, kDigits);
    if (stream.distribution == Distribution::Count) {
      transform(draws, count, out, 0, [octaves](auto bits) {
        // Squaring a uniform fraction favours the low octaves.
        const auto squared = hn::ShiftRight<8>(hn::Mul(pick_octave(bits, 256), pick_octave(bits, 256)));
        return widen(rank_in_octave(bits, pick_octave(squared, octaves)));
      });
    } else if (stream.distribution == Distribution::Measurement) {
      transform(draws, count, out, 7, [](auto bits) { return widen(centred_byte_sum(bits)); });
    } else {
      transform(draws, count, out, kDigits, [octaves, key = stream.key](auto bits) {
        return scatter(widen(rank_in_octave(bits, pick_octave(bits, octaves))), key);
      });
    }
  }

  template <class Make>
  static void transform(const uint32_t* draws, int64_t count, Value* out, int fraction_bits, const Make& make) {
    for (int64_t at = 0; at < count; at += static_cast<int64_t>(hn::Lanes(Draws()))) {
      hn::StoreU(to_values(make(hn::LoadU(Draws(), draws + at)), fraction_bits), Values(), out + at);
    }
  }

  static hn::Vec<Integers> widen(hn::Vec<Draws> bits) {
    const auto integers = hn::BitCast(hn::RebindToSigned<Draws>(), bits);
    if constexpr (kIsWide) {
      return hn::PromoteTo(Integers(), integers);
    } else {
      return integers;
    }
  }

  // Gives each rank an arbitrary integer of `kDigits` digits, as hashing a category's name does.
  static hn::Vec<Integers> scatter(hn::Vec<Integers> ranks, uint64_t key) {
    using Unsigned = std::make_unsigned_t<Integer>;
    constexpr int kBits = 8 * sizeof(Unsigned);
    const hn::RebindToUnsigned<Integers> lanes;
    const auto odd = hn::Set(lanes, static_cast<Unsigned>(0xbf58476d1ce4e5b9));
    auto bits = hn::Mul(hn::Add(hn::BitCast(lanes, ranks), hn::Set(lanes, static_cast<Unsigned>(key))), odd);
    bits = hn::Mul(hn::Xor(bits, hn::ShiftRight<kBits / 2>(bits)), odd);
    return hn::BitCast(Integers(), hn::ShiftRight<kBits - kDigits>(bits));
  }

  static hn::Vec<Values> to_values(hn::Vec<Integers> integers, [[maybe_unused]] int fraction_bits) {
    if constexpr (kIsFloat) {
      const hn::RebindToFloat<Integers> floats;
      using Float = hn::TFromD<decltype(floats)>;
      const auto unit = hn::Set(floats, 1 / static_cast<Float>(uint64_t{1} << fraction_bits));
      return narrow(hn::Mul(hn::ConvertTo(floats, integers), unit));
    } else {
      return narrow(integers);
    }
  }

  template <class Wide>
  static hn::Vec<Values> narrow(Wide wide) {
    if constexpr (sizeof(Value) < sizeof(Integer)) {
      return hn::DemoteTo(Values(), wide);
    } else {
      return wide;
    }
  }
};

void generate_values(const ValueStream& stream, int64_t first, int64_t count, uint8_t* out) {
  if (stream.distribution == Distribution::RandomBits) {
    random_bytes(stream.key, first * stream.width, count * stream.width, out);
  } else if (stream.width == 1) {
    Skewer<int8_t>::generate(stream, first, count, out);
  } else if (stream.width == 2) {
    (stream.is_float ? Skewer<hwy::float16_t>::generate : Skewer<int16_t>::generate)(stream, first, count, out);
  } else if (stream.width == 4) {
    (stream.is_float ? Skewer<float>::generate : Skewer<int32_t>::generate)(stream, first, count, out);
  } else {
    (stream.is_float ? Skewer<double>::generate : Skewer<int64_t>::generate)(stream, first, count, out);
  }
}

}  // namespace
}  // namespace headrace::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace headrace {
namespace {

HWY_EXPORT(generate_values);

}  // namespace

void ValueStream::generate(int64_t first, int64_t count, uint8_t* out) const {
  HWY_DYNAMIC_DISPATCH(generate_values)(*this, first, count, out);
}

}  // namespace headrace
#endif
