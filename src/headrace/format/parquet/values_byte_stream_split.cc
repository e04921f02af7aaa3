// BYTE_STREAM_SPLIT: every value's first byte, then every value's second, and so on.
#include "headrace/base/byte_cursor.h"
#include "headrace/format/parquet/kernels.h"
#include "headrace/format/parquet/values.h"

namespace headrace::parquet {
namespace {

class ByteStreamSplit final : public ValueDecoder {
 public:
  explicit ByteStreamSplit(EncodedValues values)
      : leaf_(*values.leaf), bytes_(std::move(values.bytes)), stride_(bytes_.size() / leaf_.stored_width) {
    if (bytes_.size() % leaf_.stored_width != 0 || leaf_.physical == Physical::Int96) {
      corrupt("its size is no whole number of values");
    }
  }

  // A narrow integer is its low bytes, which are the first streams.
  void read(int64_t count, ArrayBuilder& into) override {
    skip(count);
    interleave_streams(bytes_.data() + position_ - count, stride_, leaf_.width, count, into.extend_fixed(count));
  }

  void skip(int64_t count) override {
    position_ += count;
    if (position_ > stride_) throw EndOfBytes();
  }

 private:
  const Leaf& leaf_;
  Buffer bytes_;
  int64_t stride_;
  int64_t position_ = 0;
};

}  // namespace

std::unique_ptr<ValueDecoder> make_byte_stream_split_decoder(EncodedValues values) {
  return std::make_unique<ByteStreamSplit>(std::move(values));
}

}  // namespace headrace::parquet
