// Every loop works from the back, so that no entry is overwritten before it has moved.
#include "headrace/column/spread.h"

#include "headrace/base/bytes.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "headrace/column/spread.cc"
#include <hwy/foreach_target.h>
// Must follow foreach_target.h.
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace headrace::HWY_NAMESPACE {
namespace {
namespace hn = hwy::HWY_NAMESPACE;

enum class Nulls : uint8_t { Zero, Next };

// A row takes the entry whose number is the count of valid rows before it.
template <class T, Nulls Fill>
void spread(uint8_t* bytes, int64_t values, std::span<const uint8_t> is_valid) {
  T* rows = reinterpret_cast<T*>(bytes);
  const hn::CappedTag<T, 8> lanes;
  const hn::Rebind<uint8_t, decltype(lanes)> flags;
  constexpr int64_t kLanes = hn::MaxLanes(lanes);
  int64_t row = std::ssize(is_valid);
  while (row % kLanes != 0 && row > values) {
    values -= is_valid[--row];
    rows[row] = Fill == Nulls::Next || is_valid[row] != 0 ? rows[values] : 0;
  }
  while (row > values) {
    row -= kLanes;
    uint64_t valid = 0;
    std::memcpy(&valid, &is_valid[row], kLanes);
    // The multiplication leaves in each byte the sum of the flags up to it.
    const uint64_t sums = valid * 0x0101010101010101;
    values -= static_cast<int64_t>(sums >> 56);
    const auto widen = [&](uint64_t word) HWY_ATTR {
      const auto narrow = hn::ResizeBitCast(flags, hn::Set(hn::Full64<uint64_t>(), word));
      if constexpr (sizeof(T) == 1) {
        return narrow;
      } else {
        return hn::PromoteTo(lanes, narrow);
      }
    };
    auto moved = hn::TableLookupLanes(hn::LoadU(lanes, rows + values), hn::IndicesFromVec(lanes, widen(sums - valid)));
    if constexpr (Fill == Nulls::Zero) moved = hn::IfThenZeroElse(hn::Eq(widen(valid), hn::Zero(lanes)), moved);
    hn::StoreU(moved, lanes, rows + row);
  }
}

void spread_wide(uint8_t* rows, int64_t width, int64_t values, std::span<const uint8_t> is_valid) {
  for (int64_t row = std::ssize(is_valid) - 1; row >= values; --row) {
    if (is_valid[row] != 0) {
      std::memcpy(rows + row * width, rows + --values * width, width);
    } else {
      std::memset(rows + row * width, 0, width);
    }
  }
}

void spread_values(uint8_t* rows, int64_t width, int64_t values, std::span<const uint8_t> is_valid) {
  switch (width) {
    case 1: spread<uint8_t, Nulls::Zero>(rows, values, is_valid); break;
    case 2: spread<uint16_t, Nulls::Zero>(rows, values, is_valid); break;
    case 4: spread<uint32_t, Nulls::Zero>(rows, values, is_valid); break;
    case 8: spread<uint64_t, Nulls::Zero>(rows, values, is_valid); break;
    default: spread_wide(rows, width, values, is_valid);
  }
}

void spread_starts(uint8_t* starts, int64_t width, int64_t values, std::span<const uint8_t> is_valid) {
  (width == 4 ? spread<uint32_t, Nulls::Next> : spread<uint64_t, Nulls::Next>)(starts, values, is_valid);
}

}  // namespace
}  // namespace headrace::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace headrace {

HWY_EXPORT(spread_values);
HWY_EXPORT(spread_starts);

void spread_values(uint8_t* rows, int64_t width, int64_t values, std::span<const uint8_t> is_valid) {
  HWY_DYNAMIC_DISPATCH(spread_values)(rows, width, values, is_valid);
}

void spread_starts(uint8_t* starts, int64_t width, int64_t values, std::span<const uint8_t> is_valid) {
  HWY_DYNAMIC_DISPATCH(spread_starts)(starts, width, values, is_valid);
}

}  // namespace headrace
#endif
