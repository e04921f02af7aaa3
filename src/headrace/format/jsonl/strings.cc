#include "headrace/format/jsonl/strings.h"

#include <array>
#include <bit>
#include <string_view>

#include "headrace/base/bytes.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "headrace/format/jsonl/strings.cc"
#include <hwy/foreach_target.h>
// Must follow foreach_target.h.
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace headrace::jsonl::HWY_NAMESPACE {
namespace {
namespace hn = hwy::HWY_NAMESPACE;

constexpr int64_t kStep = 64;
constexpr std::string_view kHexDigits = "0123456789abcdef";
constexpr std::string_view kEscapeLetters = "\"\\bfnrt/";
constexpr std::string_view kEscapedBytes = "\"\\\b\f\n\r\t/";

constexpr auto table_of(std::string_view from, std::string_view to) {
  std::array<uint8_t, 256> table{};
  for (size_t i = 0; i < from.size(); ++i) table[from[i]] = to[i];
  return table;
}

constexpr auto kByteOfLetter = table_of(kEscapeLetters, kEscapedBytes);
constexpr auto kLetterOfByte = table_of(kEscapedBytes, kEscapeLetters);
constexpr auto kHexValues = [] {
  std::array<uint32_t, 256> values{};
  values.fill(0x10000);
  for (uint32_t value = 0; value < 16; ++value) values[kHexDigits[value]] = values["0123456789ABCDEF"[value]] = value;
  return values;
}();

HWY_INLINE uint32_t hex_value(const uint8_t* digits) {
  return kHexValues[digits[0]] << 12 | kHexValues[digits[1]] << 8 | kHexValues[digits[2]] << 4 | kHexValues[digits[3]];
}

using Block = hn::CappedTag<uint8_t, kStep>;

/// A bit for each of 64 bytes that cannot stand in a string as it is.
template <bool kCopies>
HWY_INLINE uint64_t find_special(const uint8_t* at, uint8_t* out, hn::Vec<Block>& seen) {
  const Block block;
  uint64_t found = 0;
  HWY_UNROLL(4)
  for (size_t i = 0; i < kStep; i += hn::MaxLanes(block)) {
    const auto bytes = hn::LoadU(block, at + i);
    if constexpr (kCopies) hn::StoreU(bytes, block, out + i);
    seen = hn::Or(seen, bytes);
    // Flipping bit 1 puts the quote just above the control characters.
    const auto flipped = hn::Xor(bytes, hn::Set(block, 2));
    const auto is_low = hn::Eq(hn::Min(flipped, hn::Set(block, 0x20)), flipped);
    found |= hn::BitsFromMask(block, hn::Or(is_low, hn::Eq(bytes, hn::Set(block, '\\')))) << i;
  }
  return found;
}

HWY_INLINE uint8_t* write_utf8(uint32_t code, uint8_t* out) {
  const uint32_t last = 0x80 | (code & 0x3f);
  const uint32_t last_two = last << 8 | 0x80 | (code >> 6 & 0x3f);
  if (code < 0x80) {
    *out = code;
    return out + 1;
  }
  if (code < 0x800) {
    store<uint32_t>(out, last << 8 | 0xc0 | code >> 6);
    return out + 2;
  }
  if (code < 0x10000) {
    store<uint32_t>(out, last_two << 8 | 0xe0 | code >> 12);
    return out + 3;
  }
  store<uint32_t>(out, last_two << 16 | (0x80 | (code >> 12 & 0x3f)) << 8 | 0xf0 | code >> 18);
  return out + 4;
}

HWY_INLINE bool is_unicode_escape(const uint8_t* at) { return load<uint16_t>(at) == ('u' << 8 | '\\'); }

/// False at a bad one. Python's json escapes all but ASCII, so in most languages they come in runs.
template <bool kWrites>
HWY_INLINE bool take_unicode_escapes(const uint8_t*& at, const uint8_t* stop, uint8_t*& out) {
  if (!is_unicode_escape(at)) return false;
  for (; at < stop && is_unicode_escape(at); at += 6) {
    uint32_t code = hex_value(at + 2);
    if (code > 0xffff) return false;
    if ((code & 0xf800) == 0xd800) {
      const uint32_t low = hex_value(at + 8) - 0xdc00;
      if (code >= 0xdc00 || !is_unicode_escape(at + 6) || low >= 0x400) return false;
      code = 0x10000 + ((code - 0xd800) << 10 | low);
      at += 6;
    }
    if constexpr (kWrites) out = write_utf8(code, out);
  }
  return true;
}

template <bool kWrites>
HWY_INLINE void read_string(StringRun& run, const uint8_t* stop) {
  const Block block;
  const uint8_t* at = run.at;
  uint8_t* out = run.out;
  auto seen = hn::Zero(block);
  while (at < stop) {
    const uint64_t special = find_special<kWrites>(at, out, seen);
    if (special == 0) {
      at += kStep;
      if constexpr (kWrites) out += kStep;
      continue;
    }
    const int plain = std::countr_zero(special);
    at += plain;
    if constexpr (kWrites) out += plain;
    if (at >= stop || *at != '\\') break;
    if (const uint8_t byte = kByteOfLetter[at[1]]; byte != 0) {
      at += 2;
      if constexpr (kWrites) *out++ = byte;
    } else if (!take_unicode_escapes<kWrites>(at, stop, out)) {
      break;
    }
  }
  run.at = at;
  run.out = out;
  run.may_be_wide |= !hn::AllFalse(block, hn::TestBit(seen, hn::Set(block, 0x80)));
}

void unescape(StringRun& run, const uint8_t* stop) { read_string<true>(run, stop); }
void check(StringRun& run, const uint8_t* stop) { read_string<false>(run, stop); }

HWY_INLINE uint8_t* write_escape(uint8_t byte, uint8_t* out) {
  out[0] = '\\';
  out[1] = kLetterOfByte[byte];
  if (out[1] != 0) return out + 2;
  std::memcpy(out + 1, "u00", 4);
  out[4] = kHexDigits[byte >> 4];
  out[5] = kHexDigits[byte & 15];
  return out + kMostEscapedBytes;
}

uint8_t* escape(const uint8_t* at, const uint8_t* end, const uint8_t* limit, uint8_t* out) {
  std::array<uint8_t, 2 * kStep> tail;  // NOLINT(*-member-init): what is not copied is not used.
  auto seen = hn::Zero(Block());
  while (at < end) {
    if (limit - at < kStep) {
      std::memcpy(tail.data(), at, end - at);
      end = tail.data() + (end - at);
      at = tail.data();
      limit = at + tail.size();
    }
    const int64_t plain = std::countr_zero(find_special<true>(at, out, seen));
    if (plain >= end - at) return out + (end - at);
    if (plain == kStep) {
      at += kStep;
      out += kStep;
    } else {
      out = write_escape(at[plain], out + plain);
      at += plain + 1;
    }
  }
  return out;
}

StringKernels kernels() { return {.unescape = unescape, .check = check, .escape = escape}; }

}  // namespace
}  // namespace headrace::jsonl::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace headrace::jsonl {
namespace {

HWY_EXPORT(kernels);

}  // namespace

StringKernels string_kernels() { return HWY_DYNAMIC_DISPATCH(kernels)(); }

uint32_t read_hex(const uint8_t* digits) { return HWY_STATIC_DISPATCH(hex_value)(digits); }

}  // namespace headrace::jsonl
#endif
