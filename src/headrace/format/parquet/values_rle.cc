// RLE, for booleans: a 32-bit size, then hybrid runs one bit wide.
#include <array>

#include "headrace/format/parquet/hybrid.h"
#include "headrace/format/parquet/values.h"

namespace headrace::parquet {
namespace {

class RleBooleans final : public ValueDecoder {
 public:
  explicit RleBooleans(EncodedValues values) : bytes_(std::move(values.bytes)) {
    ByteCursor cursor(bytes_.bytes());
    runs_ = HybridDecoder(cursor.take(cursor.read<uint32_t>()), 1);
  }

  void read(int64_t count, ArrayBuilder& into) override {
    for_each_slab(count, [&](int64_t slab) {
      std::array<uint8_t, kSlab> flags;
      runs_.read(slab, flags.data());
      for (int64_t i = 0; i < slab; ++i) flags[i] &= 1;
      into.append_bools(flags.data(), slab);
    });
  }

  void skip(int64_t count) override { runs_.skip(count); }

 private:
  Buffer bytes_;
  HybridDecoder runs_;
};

}  // namespace

std::unique_ptr<ValueDecoder> make_rle_boolean_decoder(EncodedValues values) {
  return std::make_unique<RleBooleans>(std::move(values));
}

}  // namespace headrace::parquet
