#include "headrace/column/gather.h"

namespace headrace {
namespace {

// Plain loads beat gather instructions on AMD, and on Intel since the Downfall microcode. Loads are the limit,
// so two indices share one.
template <class T>
void gather_as(const uint8_t* __restrict values, std::span<const uint32_t> indices, uint8_t* __restrict out) {
  constexpr size_t kUnroll = 8;
  const auto* index_bytes = reinterpret_cast<const uint8_t*>(indices.data());
  size_t done = 0;
  for (; done + kUnroll <= indices.size(); done += kUnroll) {
#pragma GCC unroll 4
    for (size_t i = 0; i < kUnroll; i += 2) {
      const auto pair = load<uint64_t>(index_bytes + (done + i) * sizeof(uint32_t));
      store(out + (done + i) * sizeof(T), load<T>(values + (pair & UINT32_MAX) * sizeof(T)));
      store(out + (done + i + 1) * sizeof(T), load<T>(values + (pair >> 32) * sizeof(T)));
    }
  }
  for (; done < indices.size(); ++done) store(out + done * sizeof(T), load<T>(values + indices[done] * sizeof(T)));
}

void gather_wide(const uint8_t* values, int64_t width, std::span<const uint32_t> indices, uint8_t* out) {
  constexpr size_t kPrefetchDistance = 8;
  for (size_t i = 0; i < indices.size(); ++i, out += width) {
    __builtin_prefetch(values + indices[std::min(i + kPrefetchDistance, indices.size() - 1)] * width);
    copy_bytes(out, values + indices[i] * width, width);
  }
}

}  // namespace

void gather_fixed(const uint8_t* values, int64_t width, std::span<const uint32_t> indices, uint8_t* out) {
  switch (width) {
    case 1: gather_as<uint8_t>(values, indices, out); break;
    case 2: gather_as<uint16_t>(values, indices, out); break;
    case 4: gather_as<uint32_t>(values, indices, out); break;
    case 8: gather_as<uint64_t>(values, indices, out); break;
    case 16: gather_as<__uint128_t>(values, indices, out); break;
    default: gather_wide(values, width, indices, out);
  }
}

}  // namespace headrace
