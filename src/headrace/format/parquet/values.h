#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <optional>

#include "headrace/column/builder.h"
#include "headrace/format/parquet/byte_arrays.h"
#include "headrace/format/parquet/metadata.h"
#include "headrace/format/parquet/schema.h"

// One decoder for each encoding of a page's values. Nulls are not among them.
namespace headrace::parquet {

class ValueDecoder {
 public:
  virtual ~ValueDecoder() = default;
  virtual void read(int64_t count, ArrayBuilder& into) = 0;
  virtual void skip(int64_t count) = 0;
  /// For byte arrays. Encodings that do not store them whole give views of a copy.
  virtual void view(int64_t count, ViewBuilder& into);
};

/// A page's values, after its levels.
struct EncodedValues {
  const Leaf* leaf;
  Buffer bytes;
  /// Whether a batch may be given these very bytes.
  bool may_share;
};

/// A chunk's dictionary, with values as they are delivered.
struct Dictionary {
  Dictionary(const Leaf& leaf, Buffer page, int64_t entries, BufferPool& pool);

  int64_t size;
  /// One of these two holds the entries.
  Array values;
  std::optional<ByteArrayDictionary> byte_arrays;
  /// Entry i is the byte i, so indices of 8 bits are the values.
  bool is_identity = false;
};

std::unique_ptr<ValueDecoder> make_plain_decoder(EncodedValues values);
std::unique_ptr<ValueDecoder> make_rle_boolean_decoder(EncodedValues values);
std::unique_ptr<ValueDecoder> make_byte_stream_split_decoder(EncodedValues values);
std::unique_ptr<ValueDecoder> make_alp_decoder(EncodedValues values);
std::unique_ptr<ValueDecoder> make_delta_integer_decoder(EncodedValues values);
std::unique_ptr<ValueDecoder> make_delta_length_decoder(EncodedValues values);
std::unique_ptr<ValueDecoder> make_delta_prefix_decoder(EncodedValues values);
/// The dictionary outlives the decoder.
std::unique_ptr<ValueDecoder> make_dictionary_decoder(EncodedValues values, const Dictionary& dictionary);

/// Any of the above that needs no dictionary.
std::unique_ptr<ValueDecoder> make_decoder(Encoding encoding, EncodedValues values);

/// Copies stored fixed-width values, turning them into delivered ones: narrow integers, or INT96 timestamps.
void convert_values(const Leaf& leaf, const uint8_t* stored, int64_t count, uint8_t* out);

/// Hands `count` values that lie at `first`, inside `page`, to the builder without a copy.
void share_values(const Buffer& page, const uint8_t* first, int64_t count, ArrayBuilder& into);

/// Values that a decoder handles at once, so that its scratch space stays in the first-level cache.
inline constexpr int64_t kSlab = 1024;

template <class Action>
void for_each_slab(int64_t count, const Action& action) {
  for (; count > 0; count -= kSlab) action(std::min(count, kSlab));
}

}  // namespace headrace::parquet
