#include "headrace/format/parquet/delta.h"

#include <algorithm>
#include <array>

#include "headrace/format/parquet/kernels.h"

namespace headrace::parquet {

DeltaDecoder::DeltaDecoder(Bytes bytes) : cursor_(bytes) {
  const uint64_t block_size = cursor_.varint();
  const uint64_t miniblocks = cursor_.varint();
  const uint64_t count = cursor_.varint();
  if (block_size == 0 || block_size > INT32_MAX || miniblocks == 0 || miniblocks > block_size ||
      block_size % (8 * miniblocks) != 0 || count > INT32_MAX) {
    corrupt("its delta encoding has a damaged header");
  }
  miniblocks_ = static_cast<int64_t>(miniblocks);
  miniblock_size_ = static_cast<int64_t>(block_size / miniblocks);
  position_ = miniblock_size_;
  left_ = static_cast<int64_t>(count);
  last_ = cursor_.zigzag();
}

void DeltaDecoder::start_miniblock() {
  if (widths_.empty()) {
    smallest_delta_ = cursor_.zigzag();
    widths_ = cursor_.take(miniblocks_);
  }
  width_ = widths_.front();
  widths_ = widths_.subspan(1);
  if (width_ > 64) corrupt("its deltas are said to be ", width_, " bits wide");
  packed_ = cursor_.rest();
  position_ = 0;
  // Some writers leave out the padding of the last miniblock.
  const int64_t needed = ceil_div(std::min(left_, miniblock_size_) * width_, 8);
  cursor_.take(std::max(needed, std::min(miniblock_size_ / 8 * width_, cursor_.remaining())));
}

template <class T>
void DeltaDecoder::read(int64_t count, T* out) {
  if (count > left_) throw EndOfBytes();
  if (count > 0 && std::exchange(is_first_, false)) {
    *out++ = static_cast<T>(last_);
    --count;
    --left_;
  }
  constexpr int64_t kAtOnce = 256;
  std::array<uint32_t, kAtOnce + kKernelSlack> deltas;
  while (count > 0) {
    if (position_ == miniblock_size_) start_miniblock();
    const int64_t part = std::min({count, kAtOnce, miniblock_size_ - position_});
    const uint64_t smallest = smallest_delta_;
    uint64_t value = last_;
    if (width_ <= 32) {
      unpack_bits(packed_, width_, position_, part, deltas.data());
      for (int64_t i = 0; i < part; ++i) out[i] = static_cast<T>(value += smallest + deltas[i]);
    } else {
      for (int64_t i = 0; i < part; ++i)
        out[i] = static_cast<T>(value += smallest + unpack_one(packed_, width_, position_ + i));
    }
    last_ = value;
    out += part;
    position_ += part;
    count -= part;
    left_ -= part;
  }
}

template void DeltaDecoder::read(int64_t, uint8_t*);
template void DeltaDecoder::read(int64_t, uint16_t*);
template void DeltaDecoder::read(int64_t, uint32_t*);
template void DeltaDecoder::read(int64_t, uint64_t*);

Bytes DeltaDecoder::rest() const {
  DeltaDecoder ahead = *this;
  for (--ahead.left_; ahead.left_ > 0; ahead.left_ -= miniblock_size_) ahead.start_miniblock();
  return ahead.cursor_.rest();
}

}  // namespace headrace::parquet
