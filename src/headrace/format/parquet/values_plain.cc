// PLAIN: values end to end. Booleans take a bit each, and byte arrays follow their 32-bit size.
#include "headrace/base/byte_cursor.h"
#include "headrace/format/parquet/byte_arrays.h"
#include "headrace/format/parquet/values.h"

namespace headrace::parquet {
namespace {

class PlainFixed final : public ValueDecoder {
 public:
  explicit PlainFixed(EncodedValues values) : values_(std::move(values)), cursor_(values_.bytes.bytes()) {}

  void read(int64_t count, ArrayBuilder& into) override {
    const Leaf& leaf = *values_.leaf;
    const uint8_t* stored = cursor_.take(count * leaf.stored_width).data();
    if (values_.may_share && into.would_share(count) && leaf.width == leaf.stored_width &&
        is_aligned(stored, leaf.width)) {
      share_values(values_.bytes, stored, count, into);
    } else {
      convert_values(leaf, stored, count, into.extend_fixed(count));
    }
  }

  void skip(int64_t count) override { cursor_.take(count * values_.leaf->stored_width); }

 private:
  EncodedValues values_;
  ByteCursor cursor_;
};

class PlainBooleans final : public ValueDecoder {
 public:
  explicit PlainBooleans(EncodedValues values) : bits_(std::move(values.bytes)) {}

  void read(int64_t count, ArrayBuilder& into) override {
    skip(count);
    into.append_bits(bits_.data(), position_ - count, count);
  }

  void skip(int64_t count) override {
    position_ += count;
    if (position_ > 8 * bits_.size()) throw EndOfBytes();
  }

 private:
  Buffer bits_;
  int64_t position_ = 0;
};

class PlainByteArrays final : public ValueDecoder {
 public:
  explicit PlainByteArrays(EncodedValues values) : bytes_(std::move(values.bytes)), cursor_(bytes_.bytes()) {}

  void read(int64_t count, ArrayBuilder& into) override { read_byte_arrays(cursor_, count, into); }
  void view(int64_t count, ViewBuilder& into) override { view_byte_arrays(bytes_, cursor_, count, into); }

  void skip(int64_t count) override { skip_byte_arrays(cursor_, count); }

 private:
  Buffer bytes_;
  ByteCursor cursor_;
};

}  // namespace

std::unique_ptr<ValueDecoder> make_plain_decoder(EncodedValues values) {
  switch (values.leaf->physical) {
    case Physical::Boolean: return std::make_unique<PlainBooleans>(std::move(values));
    case Physical::ByteArray: return std::make_unique<PlainByteArrays>(std::move(values));
    default: return std::make_unique<PlainFixed>(std::move(values));
  }
}

}  // namespace headrace::parquet
