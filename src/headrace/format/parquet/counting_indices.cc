#include "headrace/format/parquet/counting_indices.h"

#include <array>
#include <mutex>
#include <vector>

namespace headrace::parquet {
namespace {

// Enough for the 1 MiB at which writers give up on a dictionary.
constexpr int kWidest = 18;

std::vector<uint8_t> pack_all_values(int width) {
  std::vector<uint8_t> packed;
  uint64_t pending = 0;
  int pending_bits = 0;
  for (uint64_t value = 0; value >> width == 0; ++value) {
    pending |= value << pending_bits;
    for (pending_bits += width; pending_bits >= 8; pending_bits -= 8, pending >>= 8) packed.push_back(pending & 0xff);
  }
  return packed;
}

}  // namespace

// Comparing with the packed form of 0, 1, 2... is several times quicker than unpacking.
bool counts_up_from(uint32_t first, Bytes packed, int width) {
  if (width > kWidest) return false;
  static std::array<std::once_flag, kWidest + 1> is_packed;
  // Never freed, since threads may still be decoding while the process exits.
  static auto& sequences = *new std::array<std::vector<uint8_t>, kWidest + 1>();
  std::call_once(is_packed[width], [width] { sequences[width] = pack_all_values(width); });
  const ByteRange range{int64_t{first} / 8 * width, std::ssize(packed)};
  return range.size > 0 && range.fits(std::ssize(sequences[width])) &&
         std::memcmp(packed.data(), &sequences[width][range.offset], packed.size()) == 0;
}

}  // namespace headrace::parquet
