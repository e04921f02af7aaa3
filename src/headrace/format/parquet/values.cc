#include "headrace/format/parquet/values.h"

#include "headrace/format/parquet/kernels.h"

namespace headrace::parquet {
namespace {

// Nanoseconds into the day, then the Julian day. Spark writes dates such as 9999-12-31, which pyarrow turns into
// others.
int64_t int96_to_nanoseconds(const uint8_t* stored) {
  constexpr int64_t kJulianEpoch = 2'440'588;
  constexpr __int128 kNanosecondsPerDay = 86'400'000'000'000;
  const __int128 time = (load<int32_t>(stored + 8) - kJulianEpoch) * kNanosecondsPerDay + load<int64_t>(stored);
  if (time < INT64_MIN || time > INT64_MAX) {
    throw Error(ErrorKind::Unsupported,
                "an INT96 timestamp lies outside the years 1677 to 2262, which nanoseconds span",
                "leave the column out, or write it with spark.sql.parquet.outputTimestampType=TIMESTAMP_MICROS");
  }
  return static_cast<int64_t>(time);
}

}  // namespace

void ValueDecoder::view(int64_t count, ViewBuilder& into) {
  static const Field strings("", "Z");
  ArrayBuilder copy(strings, into.pool());
  read(count, copy);
  into.append(copy.finish());
}

std::unique_ptr<ValueDecoder> make_decoder(Encoding encoding, EncodedValues values) {
  const Physical physical = values.leaf->physical;
  const bool is_bytes = physical == Physical::ByteArray;
  switch (encoding) {
    case Encoding::Plain: return make_plain_decoder(std::move(values));
    case Encoding::Rle:
      if (physical == Physical::Boolean) return make_rle_boolean_decoder(std::move(values));
      break;
    case Encoding::ByteStreamSplit:
      if (values.leaf->stored_width > 0) return make_byte_stream_split_decoder(std::move(values));
      break;
    case Encoding::Alp:
      if (physical == Physical::Float || physical == Physical::Double) return make_alp_decoder(std::move(values));
      break;
    case Encoding::DeltaBinaryPacked:
      if (physical == Physical::Int32 || physical == Physical::Int64)
        return make_delta_integer_decoder(std::move(values));
      break;
    case Encoding::DeltaLengthByteArray:
      if (is_bytes) return make_delta_length_decoder(std::move(values));
      break;
    case Encoding::DeltaByteArray:
      if (is_bytes || physical == Physical::FixedByteArray) return make_delta_prefix_decoder(std::move(values));
      break;
    default: fail(ErrorKind::Unsupported, encoding_name(encoding), " cannot be read");
  }
  corrupt(encoding_name(encoding), " is no encoding for this column's type");
}

void convert_values(const Leaf& leaf, const uint8_t* stored, int64_t count, uint8_t* out) {
  if (leaf.width == leaf.stored_width) {
    copy_bytes(out, stored, count * leaf.width);
  } else if (leaf.physical == Physical::Int96) {
    for (int64_t i = 0; i < count; ++i) store(out + 8 * i, int96_to_nanoseconds(stored + 12 * i));
  } else {
    narrow(stored, count, leaf.width, out);
  }
}

void share_values(const Buffer& page, const uint8_t* first, int64_t count, ArrayBuilder& into) {
  Array array;
  array.shape = into.field().shape;
  array.length = count;
  array.values = page.slice(first - page.data(), count * array.shape.width);
  into.share(array, 0, count);
}

}  // namespace headrace::parquet
