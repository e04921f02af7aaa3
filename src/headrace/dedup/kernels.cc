#include "headrace/dedup/kernels.h"

#include <algorithm>
#include <bit>

#include "headrace/base/hash.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "headrace/dedup/kernels.cc"
#include <hwy/foreach_target.h>
// Must follow foreach_target.h.
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace headrace::dedup::HWY_NAMESPACE {
namespace {
namespace hn = hwy::HWY_NAMESPACE;

constexpr size_t kMaskBytes = 64;
constexpr size_t kShortWord = 16;
using ByteTag = hn::CappedTag<uint8_t, kMaskBytes>;

PlainRun normalize_plain(Bytes text, const AsciiRules& rules, uint8_t* out) {
  const ByteTag tag;
  constexpr size_t kStep = hn::MaxLanes(tag);
  constexpr std::array<uint8_t, 16> kRowBits{1, 2, 4, 8, 16, 32, 64, 128};
  const auto row_bits = hn::LoadDup128(tag, kRowBits.data());
  const auto plain = hn::LoadDup128(tag, rules.plain.bits.data());
  const auto in_words = hn::LoadDup128(tag, rules.in_words.bits.data());
  const auto symbols = hn::LoadDup128(tag, rules.symbols.bits.data());
  const auto case_offset = hn::Set(tag, rules.case_offset);
  const auto zero = hn::Zero(tag);
  auto symbols_seen = zero;

  size_t at = 0;
  while (at < text.size()) {
    const size_t left = text.size() - at;
    const auto bytes = left >= kStep ? hn::LoadU(tag, &text[at]) : hn::LoadN(tag, &text[at], left);
    const auto column = hn::And(bytes, hn::Set(tag, 15));
    const auto row = hn::TableLookupBytes(row_bits, hn::ShiftRight<4>(bytes));
    const auto is_capital = hn::Lt(hn::Sub(bytes, hn::Set(tag, 'A')), hn::Set(tag, 26));
    const auto is_separator = hn::Eq(hn::And(hn::TableLookupBytes(in_words, column), row), zero);
    const auto is_special = hn::Eq(hn::And(hn::TableLookupBytes(plain, column), row), zero);
    const auto folded = hn::Add(bytes, hn::IfThenElseZero(is_capital, case_offset));
    hn::StoreU(hn::IfThenZeroElse(is_separator, folded), tag, out + at);
    symbols_seen = hn::OrAnd(symbols_seen, hn::TableLookupBytes(symbols, column), row);
    if (!hn::AllFalse(tag, is_special)) {
      at += hn::FindKnownFirstTrue(tag, is_special);
      break;
    }
    at += kStep;
  }
  return {std::min(at, text.size()), !hn::AllTrue(tag, hn::Eq(symbols_seen, zero))};
}

HWY_INLINE uint64_t word_mask(const uint8_t* bytes) {
  const ByteTag tag;
  uint64_t mask = 0;
  for (size_t i = 0; i < kMaskBytes; i += hn::MaxLanes(tag)) {
    mask |= hn::BitsFromMask(tag, hn::Ne(hn::LoadU(tag, bytes + i), hn::Zero(tag))) << i;
  }
  return mask;
}

using Places = std::array<uint16_t, 8>;

constexpr auto kPlacesOfBits = [] {
  std::array<Places, 256> table{};
  for (unsigned byte = 0; byte < table.size(); ++byte) {
    size_t count = 0;
    for (unsigned bits = byte; bits != 0; bits &= bits - 1) table[byte][count++] = std::countr_zero(bits);
  }
  return table;
}();

// A byte of bits at a time, with no branch to mispredict. It writes up to eight entries past the end.
HWY_INLINE uint16_t* list_bits(uint64_t bits, uint16_t base, uint16_t* out) {
  const hn::Full128<uint16_t> tag;
  auto offset = hn::Set(tag, base);
  HWY_UNROLL(8)
  for (int i = 0; i < 8; ++i, bits >>= 8) {
    const size_t byte = bits & 0xff;
    hn::StoreU(hn::Add(hn::LoadU(tag, kPlacesOfBits[byte].data()), offset), tag, out);
    out += std::popcount(byte);
    offset = hn::Add(offset, hn::Set(tag, 8));
  }
  return out;
}

HWY_INLINE uint64_t hash_word(const uint8_t* word, size_t size) {
  static constexpr auto kOnesThenZeros = [] {
    std::array<uint8_t, 2 * kShortWord> bytes{};
    std::fill_n(bytes.begin(), kShortWord, 0xff);
    return bytes;
  }();
  if (size > kShortWord) [[unlikely]] {
    return hash_bytes({word, size});
  }
  const uint8_t* mask = &kOnesThenZeros[kShortWord - size];
  const uint64_t low = load<uint64_t>(word) & load<uint64_t>(mask);
  const uint64_t high = load<uint64_t>(word + 8) & load<uint64_t>(mask + 8);
  // Neither constant is valid UTF-8, so no word cancels one.
  return multiply_and_fold(low ^ 0xa0761d6478bd642f, high ^ 0xe7037ed1a0b428db);
}

size_t hash_words(Bytes normalized, uint64_t* hashes) {
  constexpr size_t kChunkBytes = 4096;
  // Where a chunk's words start and end, by turns.
  std::array<uint16_t, kChunkBytes + Places().size()> edges;
  uint64_t* out = hashes;
  uint64_t in_word = 0;
  // The start of a word that goes on past the chunks so far.
  const uint8_t* open_word = nullptr;
  for (size_t start = 0; start <= normalized.size(); start += kChunkBytes) {
    const uint8_t* chunk = normalized.data() + start;
    uint16_t* end = edges.data();
    for (size_t at = 0; at < kChunkBytes && start + at <= normalized.size(); at += kMaskBytes) {
      const uint64_t mask = word_mask(chunk + at);
      end = list_bits(mask ^ (mask << 1 | in_word), at, end);
      in_word = mask >> 63;
    }
    const uint16_t* edge = edges.data();
    if (edge == end) continue;
    if (open_word != nullptr) *out++ = hash_word(open_word, chunk + *edge++ - open_word);
    open_word = in_word != 0 ? chunk + *--end : nullptr;
    for (; edge < end; edge += 2) *out++ = hash_word(chunk + edge[0], size_t{edge[1]} - edge[0]);
  }
  return out - hashes;
}

void hash_shingles(std::span<uint64_t> words, std::span<const uint32_t> weights) {
  const hn::CappedTag<uint32_t, kLaneMultiple> tag;
  const hn::Repartition<uint64_t, decltype(tag)> pairs;
  for (size_t i = 0; i + weights.size() <= words.size(); i += hn::MaxLanes(pairs)) {
    auto sum = hn::Zero(tag);
    for (size_t k = 0; k < weights.size(); ++k) {
      sum = hn::MulAdd(hn::BitCast(tag, hn::LoadU(pairs, words.data() + i + k)), hn::Set(tag, weights[k]), sum);
    }
    // The minima are of linear functions too, so without this the shingles of a small vocabulary would be correlated.
    sum = hn::Mul(hn::Xor(sum, hn::ShiftRight<16>(sum)), hn::Set(tag, 0x85ebca6b));
    hn::StoreU(hn::BitCast(pairs, hn::Xor(sum, hn::ShiftRight<15>(sum))), pairs, words.data() + i);
  }
}

template <size_t Vectors>
HWY_INLINE void take_minima_of(std::span<const uint64_t> shingles, const uint32_t* multipliers, uint32_t* minima) {
  const hn::CappedTag<uint32_t, kLaneMultiple> tag;
  const hn::Repartition<uint64_t, decltype(tag)> pairs;
  constexpr size_t kStep = hn::MaxLanes(tag);
  // NOLINTBEGIN(*-avoid-c-arrays): std::array drops a vector type's attributes.
  hn::Vec<decltype(tag)> factors[Vectors];
  hn::Vec<decltype(tag)> least[Vectors];
  // NOLINTEND(*-avoid-c-arrays)
  for (size_t i = 0; i < Vectors; ++i) {
    factors[i] = hn::LoadU(tag, multipliers + i * kStep);
    least[i] = hn::Set(tag, UINT32_MAX);
  }
  for (const uint64_t shingle : shingles) {
    const auto halves = hn::BitCast(tag, hn::Set(pairs, shingle));
    HWY_UNROLL(8)
    for (size_t i = 0; i < Vectors; ++i) least[i] = hn::Min(least[i], hn::Mul(halves, factors[i]));
  }
  for (size_t i = 0; i < Vectors; ++i) hn::StoreU(least[i], tag, minima + i * kStep);
}

void take_minima(std::span<const uint64_t> shingles, std::span<const uint32_t> multipliers, uint32_t* minima) {
  constexpr size_t kStep = hn::MaxLanes(hn::CappedTag<uint32_t, kLaneMultiple>());
  // Seven minima and their multipliers fill 16 registers.
  constexpr size_t kMostVectors = 7;
  size_t lane = 0;
  for (; lane + kMostVectors * kStep <= multipliers.size(); lane += kMostVectors * kStep) {
    take_minima_of<kMostVectors>(shingles, &multipliers[lane], minima + lane);
  }
  for (; lane + 2 * kStep <= multipliers.size(); lane += 2 * kStep) {
    take_minima_of<2>(shingles, &multipliers[lane], minima + lane);
  }
  if (lane < multipliers.size()) take_minima_of<1>(shingles, &multipliers[lane], minima + lane);
}

void shorten_minima(std::span<const uint32_t> minima, uint8_t* sketch) {
  const hn::CappedTag<uint32_t, kLaneMultiple> tag;
  const hn::Rebind<uint8_t, decltype(tag)> bytes;
  for (size_t i = 0; i < minima.size(); i += hn::MaxLanes(tag)) {
    const auto mixed = hn::Mul(hn::LoadU(tag, &minima[i]), hn::Set(tag, 0x9e3779b1));
    hn::StoreU(hn::TruncateTo(bytes, hn::ShiftRight<24>(mixed)), bytes, sketch + i);
  }
}

int count_equal_bytes(const uint8_t* left, const uint8_t* right, size_t size) {
  size_t count = 0;
  size_t at = 0;
  const auto count_by = [&](auto tag) HWY_ATTR {
    for (; at + hn::MaxLanes(tag) <= size; at += hn::MaxLanes(tag)) {
      count += hn::CountTrue(tag, hn::Eq(hn::LoadU(tag, left + at), hn::LoadU(tag, right + at)));
    }
  };
  count_by(ByteTag());
  count_by(hn::Full128<uint8_t>());
  for (; at < size; ++at) count += static_cast<size_t>(left[at] == right[at]);
  return static_cast<int>(count);
}

}  // namespace
}  // namespace headrace::dedup::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace headrace::dedup {

HWY_EXPORT(normalize_plain);
HWY_EXPORT(hash_words);
HWY_EXPORT(hash_shingles);
HWY_EXPORT(take_minima);
HWY_EXPORT(shorten_minima);
HWY_EXPORT(count_equal_bytes);

PlainRun normalize_plain(Bytes text, const AsciiRules& rules, uint8_t* out) {
  return HWY_DYNAMIC_DISPATCH(normalize_plain)(text, rules, out);
}

size_t hash_words(Bytes normalized, uint64_t* hashes) { return HWY_DYNAMIC_DISPATCH(hash_words)(normalized, hashes); }

void hash_shingles(std::span<uint64_t> words, std::span<const uint32_t> weights) {
  HWY_DYNAMIC_DISPATCH(hash_shingles)(words, weights);
}

void take_minima(std::span<const uint64_t> shingles, std::span<const uint32_t> multipliers, uint32_t* minima) {
  HWY_DYNAMIC_DISPATCH(take_minima)(shingles, multipliers, minima);
}

void shorten_minima(std::span<const uint32_t> minima, uint8_t* sketch) {
  HWY_DYNAMIC_DISPATCH(shorten_minima)(minima, sketch);
}

int count_equal_bytes(const uint8_t* left, const uint8_t* right, size_t size) {
  return HWY_DYNAMIC_DISPATCH(count_equal_bytes)(left, right, size);
}

}  // namespace headrace::dedup
#endif
