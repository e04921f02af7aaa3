#include "headrace/format/csv/short_values.h"

#include <string_view>

#include "headrace/format/literal/number.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "headrace/format/csv/short_values.cc"
#include <hwy/foreach_target.h>
// Must follow foreach_target.h.
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace headrace::csv::HWY_NAMESPACE {
namespace {
namespace hn = hwy::HWY_NAMESPACE;

// A lane holds a field, with its first byte lowest.
using Tag = hn::CappedTag<uint64_t, 8>;
using Words = hn::Vec<Tag>;
using Flags = hn::Mask<Tag>;
constexpr uint64_t kEachByte = 0x0101010101010101;

HWY_INLINE Words all(uint64_t value) { return hn::Set(Tag(), value); }
HWY_INLINE Flags is(Words words, uint64_t value) { return hn::Eq(words, all(value)); }

/// For values below 2^63.
HWY_INLINE Flags is_below(Words words, uint64_t limit) {
  const hn::RebindToSigned<Tag> tag;
  return hn::RebindMask(Tag(), hn::Lt(hn::BitCast(tag, words), hn::BitCast(tag, all(limit))));
}

HWY_INLINE Words first_byte(Words words) { return hn::And(words, all(0xff)); }

/// Takes the sixteen bytes from where each field starts, or just the first eight, and drops what follows the field.
/// `low` gets its last eight bytes and `high` those before, after zeros.
template <bool kIsLong>
HWY_INLINE void align_end(Words first, Words second, Words sizes, Words& high, Words& low) {
  const Words shift = hn::And(hn::ShiftLeft<3>(hn::Sub(all(8), sizes)), all(63));
  high = all(0);
  low = hn::Shl(first, shift);
  if constexpr (kIsLong) {
    const Flags is_short = is_below(sizes, 9);
    const Words last = hn::Or(hn::Shl(second, shift), hn::Shr(hn::ShiftRight<1>(first), hn::Xor(shift, all(63))));
    high = hn::IfThenZeroElse(is_short, low);
    low = hn::IfThenElse(is_short, low, last);
  }
}

HWY_INLINE Words to_digits(Words words) { return hn::Xor(words, all(kEachByte * '0')); }

HWY_INLINE Flags are_digits(Words digits) {
  return is(hn::And(hn::Or(digits, hn::Add(digits, all(kEachByte * 0x76))), all(kEachByte * 0x80)), 0);
}

/// Joins neighbouring digits, then pairs, then fours.
HWY_INLINE Words join_digits(Words digits) {
  const hn::Repartition<uint8_t, Tag> bytes;
  const hn::Repartition<int8_t, Tag> factors;
  const hn::Repartition<int16_t, Tag> shorts;
  const hn::Repartition<int32_t, Tag> ints;
  const hn::Repartition<uint32_t, Tag> halves;
  const auto pairs = hn::SatWidenMulPairwiseAdd(shorts, hn::BitCast(bytes, digits),
                                                hn::BitCast(factors, hn::Set(shorts, 1 << 8 | 10)));
  const auto fours = hn::WidenMulPairwiseAdd(ints, pairs, hn::BitCast(shorts, hn::Set(ints, 1 << 16 | 100)));
  return hn::Add(hn::MulEven(hn::BitCast(halves, fours), hn::Set(halves, 10'000)),
                 hn::ShiftRight<32>(hn::BitCast(Tag(), fours)));
}

/// For values below 2^52, which are the low bits of that power's double.
HWY_INLINE auto to_doubles(Words integers) {
  const hn::RebindToFloat<Tag> reals;
  const auto power = hn::Set(reals, 0x1p52);
  return hn::Sub(hn::Or(hn::BitCast(reals, integers), power), power);
}

/// The value of up to sixteen digits, which is exact below 2^53.
template <bool kIsLong>
HWY_INLINE auto to_doubles(Words high_digits, Words low_digits) {
  const auto low = to_doubles(join_digits(low_digits));
  if constexpr (!kIsLong) return low;
  return hn::MulAdd(to_doubles(join_digits(high_digits)), hn::Set(hn::RebindToFloat<Tag>(), 1e8), low);
}

/// A digit 1 in the place of the first such byte, or zero. As a number, it is the power of ten to divide by.
HWY_INLINE Words unit_at(Words digits, uint8_t point) {
  const hn::Repartition<uint8_t, Tag> bytes;
  const auto is_point = hn::Eq(hn::BitCast(bytes, digits), hn::Set(bytes, point));
  const Words points = hn::BitCast(Tag(), hn::VecFromMask(bytes, is_point));
  return hn::AndNot(hn::Sub(points, all(1)), points);
}

/// Moves the digits before the point into its place. Without a unit, they all lie before it.
HWY_INLINE Words close_up(Words digits, Words unit) {
  const Words before_point = hn::And(digits, hn::Sub(unit, all(1)));
  return hn::Or(hn::ShiftLeft<8>(before_point), hn::AndNot(hn::Sub(hn::ShiftLeft<8>(unit), all(1)), digits));
}

/// `read` gives the values of some fields, and says which it could read.
template <bool kIsLong, class Read>
HWY_INLINE void read_each(ShortValues::Gathered fields, const Read& read) {
  const Tag tag;
  const hn::Rebind<uint8_t, Tag> narrow;
  for (size_t i = 0; i < fields.count; i += hn::Lanes(tag)) {
    const Words sizes = hn::LoadU(tag, fields.sizes + i);
    const Words second = kIsLong ? hn::LoadU(tag, fields.seconds + i) : all(0);
    Words values = all(0);
    const Flags is_value = read(hn::LoadU(tag, fields.firsts + i), second, sizes, values);
    const Flags is_empty = is(sizes, 0);
    const Flags is_read = hn::AndNot(is_empty, hn::And(is_value, is_below(sizes, kIsLong ? 17 : 9)));
    hn::StoreU(hn::IfThenElseZero(is_read, values), tag, fields.firsts + i);
    const Words outcome = hn::IfThenElse(is_read, all(ShortValues::kRead), all(ShortValues::kOther));
    hn::StoreU(hn::TruncateTo(narrow, hn::IfThenZeroElse(is_empty, outcome)), narrow, fields.outcomes + i);
  }
}

template <bool kIsLong>
HWY_INLINE void parse_integers_of(ShortValues::Gathered fields, uint64_t limit) {
  read_each<kIsLong>(fields, [limit](Words first, Words second, Words sizes, Words& values) HWY_ATTR {
    const hn::Repartition<uint32_t, Tag> halves;
    const Flags has_leading_zero = hn::AndNot(is(sizes, 1), is(first_byte(first), '0'));
    Words high;
    Words low;
    align_end<kIsLong>(to_digits(first), to_digits(second), sizes, high, low);
    values = join_digits(low);
    Flags is_integer = hn::AndNot(has_leading_zero, are_digits(low));
    if constexpr (kIsLong) {
      values = hn::Add(values, hn::MulEven(hn::BitCast(halves, join_digits(high)), hn::Set(halves, 100'000'000)));
      is_integer = hn::And(is_integer, are_digits(high));
    }
    return hn::And(is_integer, is_below(values, limit));
  });
}

void parse_integers(ShortValues::Gathered fields, uint64_t limit) {
  limit = HWY_MIN(limit, literal::kExactInDouble);
  fields.has_long ? parse_integers_of<true>(fields, limit) : parse_integers_of<false>(fields, limit);
}

template <bool kIsLong>
HWY_INLINE void parse_decimals_of(ShortValues::Gathered fields, uint8_t point) {
  read_each<kIsLong>(fields, [point](Words first, Words second, Words sizes, Words& values) HWY_ATTR {
    const Tag tag;
    const hn::RebindToFloat<Tag> reals;
    const Flags is_negative = is(first_byte(first), '-');
    const Words start = hn::IfThenElse(is_negative, hn::ShiftRight<8>(first), first);
    const Words unsigned_sizes = hn::Add(sizes, hn::VecFromMask(tag, is_negative));
    const Flags may_start_with_zero = hn::Or(is(unsigned_sizes, 1), is(first_byte(hn::ShiftRight<8>(start)), point));
    Flags is_other = hn::Or(hn::AndNot(may_start_with_zero, is(first_byte(start), '0')),
                            hn::Or(is(first_byte(start), point), is(unsigned_sizes, 0)));

    // The sign becomes a leading zero.
    first = hn::Xor(first, hn::IfThenElseZero(is_negative, all('-' ^ '0')));
    Words high;
    Words low;
    align_end<kIsLong>(to_digits(first), to_digits(second), sizes, high, low);
    const Words high_unit = kIsLong ? unit_at(high, point ^ '0') : all(0);
    const Words low_unit = hn::IfThenElseZero(is(high_unit, 0), unit_at(low, point ^ '0'));
    const Flags is_whole = is(hn::Or(high_unit, low_unit), 0);
    low = hn::IfThenElse(is(low_unit, 0), low, hn::Or(close_up(low, low_unit), hn::ShiftRight<56>(high)));
    high = hn::IfThenElse(is_whole, high, close_up(high, high_unit));

    const auto digits = to_doubles<kIsLong>(high, low);
    is_other = hn::Or(hn::Or(is_other, is(low_unit, uint64_t{1} << 56)),
                      hn::RebindMask(tag, hn::Ge(digits, hn::Set(reals, 0x1p53))));
    // Both are exact, so the division rounds correctly.
    const auto unit = to_doubles<kIsLong>(high_unit, hn::IfThenElse(is_whole, all(uint64_t{1} << 56), low_unit));
    values = hn::Or(hn::BitCast(tag, hn::Div(digits, unit)), hn::IfThenElseZero(is_negative, all(uint64_t{1} << 63)));
    return hn::AndNot(is_other, hn::And(are_digits(high), are_digits(low)));
  });
}

void parse_decimals(ShortValues::Gathered fields, uint8_t point) {
  fields.has_long ? parse_decimals_of<true>(fields, point) : parse_decimals_of<false>(fields, point);
}

constexpr uint64_t aligned_word(std::string_view text) {
  uint64_t word = 0;
  for (const char byte : text) word = word >> 8 | uint64_t{static_cast<uint8_t>(byte)} << 56;
  return word;
}

void parse_bools(ShortValues::Gathered fields) {
  read_each<false>(fields, [](Words first, Words second, Words sizes, Words& values) HWY_ATTR {
    Words none;
    Words text;
    align_end<false>(first, second, sizes, none, text);
    const auto is_among = [&](std::string_view lower, std::string_view title, std::string_view upper) HWY_ATTR {
      return hn::And(
          is(sizes, lower.size()),
          hn::Or(is(text, aligned_word(lower)), hn::Or(is(text, aligned_word(title)), is(text, aligned_word(upper)))));
    };
    const Flags is_true = is_among("true", "True", "TRUE");
    values = hn::IfThenElseZero(is_true, all(1));
    return hn::Or(is_true, is_among("false", "False", "FALSE"));
  });
}

}  // namespace
}  // namespace headrace::csv::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace headrace::csv {
namespace {

HWY_EXPORT(parse_integers);
HWY_EXPORT(parse_decimals);
HWY_EXPORT(parse_bools);

}  // namespace

ShortValues::Gathered ShortValues::gather(const Fields& fields) {
  constexpr size_t kMostLanes = 8;
  size_ = fields.size();
  const size_t room = size_ + kMostLanes;
  if (outcomes_.size() < room) {
    words_.resize(3 * room);
    outcomes_.resize(room);
  }
  uint64_t* first = words_.data();
  uint64_t long_sizes = 0;
  fields.for_each([&](Bytes text, bool is_quoted) {
    first[0] = load<uint64_t>(text.data());
    first[room] = load<uint64_t>(text.data() + sizeof(uint64_t));
    // "" is not null everywhere, so it is made too long.
    first[2 * room] = text.size() | (static_cast<size_t>(is_quoted) & static_cast<size_t>(text.empty())) << 32;
    long_sizes |= (text.size() + 7) / 16;
    ++first;
  });
  return {size_, words_.data(), &words_[room], &words_[2 * room], outcomes_.data(), long_sizes != 0};
}

void ShortValues::read_integers(const Fields& fields, uint64_t limit) {
  HWY_DYNAMIC_DISPATCH(parse_integers)(gather(fields), limit);
}

void ShortValues::read_decimals(const Fields& fields, char point) {
  HWY_DYNAMIC_DISPATCH(parse_decimals)(gather(fields), point);
}

void ShortValues::read_bools(const Fields& fields) { HWY_DYNAMIC_DISPATCH(parse_bools)(gather(fields)); }

}  // namespace headrace::csv
#endif
