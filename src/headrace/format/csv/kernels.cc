#include "headrace/format/csv/kernels.h"

#include <algorithm>
#include <bit>

#include "headrace/format/marked_blocks.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "headrace/format/csv/kernels.cc"
#include <hwy/foreach_target.h>
// Must follow foreach_target.h.
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace headrace::csv::HWY_NAMESPACE {
namespace {
namespace hn = hwy::HWY_NAMESPACE;

constexpr size_t kStep = 64;
using Block = hn::CappedTag<uint8_t, kStep>;

/// A bit for each of 64 bytes.
struct Masks {
  uint64_t quotes = 0;
  uint64_t delimiters = 0;
  uint64_t line_ends = 0;
};

HWY_INLINE Masks classify(const uint8_t* at, uint8_t delimiter) {
  const Block block;
  Masks masks;
  HWY_UNROLL(4)
  for (size_t i = 0; i < kStep; i += hn::MaxLanes(block)) {
    const auto bytes = hn::LoadU(block, at + i);
    const auto ends_line = hn::Or(hn::Eq(bytes, hn::Set(block, '\n')), hn::Eq(bytes, hn::Set(block, '\r')));
    masks.quotes |= hn::BitsFromMask(block, hn::Eq(bytes, hn::Set(block, '"'))) << i;
    masks.delimiters |= hn::BitsFromMask(block, hn::Eq(bytes, hn::Set(block, delimiter))) << i;
    masks.line_ends |= hn::BitsFromMask(block, ends_line) << i;
  }
  return masks;
}

HWY_INLINE uint64_t find_spaces(const uint8_t* at) {
  const Block block;
  uint64_t spaces = 0;
  for (size_t i = 0; i < kStep; i += hn::MaxLanes(block)) {
    spaces |= hn::BitsFromMask(block, hn::Eq(hn::LoadU(block, at + i), hn::Set(block, ' '))) << i;
  }
  return spaces;
}

/// Each bit becomes the parity of the bits up to it.
HWY_INLINE uint64_t running_parity(uint64_t bits) {
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2
  const hn::Full128<uint64_t> pair;
  return hn::GetLane(hn::CLMulLower(hn::Set(pair, bits), hn::Set(pair, ~uint64_t{0})));
#else
  HWY_UNROLL(6)
  for (int shift = 1; shift < 64; shift *= 2) bits ^= bits << shift;
  return bits;
#endif
}

template <bool kFindsFields, bool kIsPadded>
HWY_INLINE uint32_t* search_piece(MarkSearch& saved, uint32_t* out) {
  static_assert(MarkSearch::kPieceBytes <= MarkedBlocks::kMostBytes);
  MarkSearch search = saved;
  MarkedBlocks blocks;
  const size_t end = std::min(search.position + MarkSearch::kPieceBytes, search.text.size());
  const uint64_t quoting = search.dialect.has_quotes ? ~uint64_t{0} : 0;
  uint64_t doubled = 0;
  uint64_t trailing = 0;
  for (size_t at = search.position; at < end; at += kStep) {
    const uint64_t in_text = end - at >= kStep ? ~uint64_t{0} : (uint64_t{1} << (end - at)) - 1;
    prefetch_text(search.text.data() + at);
    const Masks masks = classify(search.text.data() + at, search.dialect.delimiter);
    const uint64_t separators = masks.delimiters | masks.line_ends;
    uint64_t before_fields = separators;
    if constexpr (kIsPadded) {
      before_fields |= find_spaces(search.text.data() + at) & (masks.delimiters << 1 | search.may_pad);
      search.may_pad = masks.delimiters >> 63;
    }
    uint64_t quotes = masks.quotes & quoting & in_text;
    uint64_t inside = 0;
    // A quote in the middle of a bare field, as in 5" nails, is an ordinary byte. Each such quote changes the parity
    // of all that follow, so they are taken out one by one.
    for (;;) {
      inside = running_parity(quotes) ^ search.is_inside;
      const uint64_t ordinary = quotes & inside & ~((before_fields | quotes) << 1 | search.may_open);
      if (ordinary == 0) [[likely]] {
        break;
      }
      quotes ^= ordinary & -ordinary;
    }
    search.is_inside = -(inside >> 63);
    search.may_open = (before_fields | quotes) >> 63;
    if constexpr (kFindsFields) {
      const uint64_t closing = quotes & ~inside;
      const uint64_t after_closing = closing << 1 | search.has_closed;
      search.has_closed = closing >> 63;
      doubled |= after_closing & quotes;
      trailing |= after_closing & ~(separators | quotes) & in_text;
      blocks.add(separators & ~inside & in_text, at);
    } else {
      blocks.add(masks.line_ends & ~inside & in_text, at);
    }
  }
  search.position = end;
  search.has_doubled_quotes |= doubled != 0;
  search.has_text_after_quotes |= trailing != 0;
  saved = search;
  return blocks.write_offsets<(kFindsFields ? 12 : 2)>(out);
}

uint32_t* search_line_ends(MarkSearch& search, uint32_t* out) {
  return search.dialect.is_padded ? search_piece<false, true>(search, out) : search_piece<false, false>(search, out);
}

uint32_t* search_field_ends(MarkSearch& search, uint32_t* out) {
  return search.dialect.is_padded ? search_piece<true, true>(search, out) : search_piece<true, false>(search, out);
}

uint8_t* undouble(const uint8_t* at, const uint8_t* end, uint8_t* out) {
  const Block block;
  while (at < end) {
    uint64_t quotes = 0;
    HWY_UNROLL(4)
    for (size_t i = 0; i < kStep; i += hn::MaxLanes(block)) {
      const auto bytes = hn::LoadU(block, at + i);
      hn::StoreU(bytes, block, out + i);
      quotes |= hn::BitsFromMask(block, hn::Eq(bytes, hn::Set(block, '"'))) << i;
    }
    if (quotes == 0 && end - at > int64_t{kStep}) {
      at += kStep;
      out += kStep;
      continue;
    }
    const int plain = std::countr_zero(quotes);
    if (plain >= end - at) return out + (end - at);
    at += plain + 2;
    out += plain + 1;
  }
  return out;
}

}  // namespace
}  // namespace headrace::csv::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace headrace::csv {
namespace {

HWY_EXPORT(search_line_ends);
HWY_EXPORT(search_field_ends);
HWY_EXPORT(undouble);

}  // namespace

uint32_t* MarkSearch::next_line_ends(uint32_t* out) { return HWY_DYNAMIC_DISPATCH(search_line_ends)(*this, out); }

uint32_t* MarkSearch::next_field_ends(uint32_t* out) { return HWY_DYNAMIC_DISPATCH(search_field_ends)(*this, out); }

uint8_t* copy_undoubled(Bytes inside, uint8_t* out) {
  return HWY_DYNAMIC_DISPATCH(undouble)(inside.data(), inside.data() + inside.size(), out);
}

}  // namespace headrace::csv
#endif
