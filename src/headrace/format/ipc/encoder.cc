// A message is 0xffffffff, the size of its metadata, the metadata and the body. The metadata gives each array's length
// and nulls, and each buffer's place in the body, from the first column's root down. A compressed buffer starts with
// its plain size.
#include "headrace/format/ipc/encoder.h"

#include <algorithm>
#include <array>
#include <cstddef>
#include <string>
#include <vector>

#include "headrace/base/byte_writing.h"
#include "headrace/base/error.h"
#include "headrace/codec/compress.h"
#include "headrace/column/builder.h"
#include "headrace/column/inner_range.h"
#include "headrace/column/offset_widths.h"

namespace headrace::ipc {
namespace {

// As in pyarrow.
constexpr int kBufferZstdLevel = 1;

/// The tables of Message.fbs up to the vectors, as flatbuffer.h describes them. Each follows its vtable.
struct MessageStart {
  uint32_t root = 16;

  std::array<uint16_t, 6> message_vtable{12, 24, 4, 6, 8, 16};
  int32_t message = 12;
  int16_t version = 4;       // V5.
  uint16_t header_type = 3;  // RecordBatch.
  uint32_t to_header = 32;
  uint32_t unused = 0;
  int64_t body_size = 0;

  /// The place of `to_compression` is filled in if there is any.
  std::array<uint16_t, 8> batch_vtable{12, 24, 16, 4, 8, 0};
  int32_t batch = 16;
  uint32_t to_nodes = 40;
  uint32_t to_buffers = 0;
  uint32_t to_compression = 20;
  int64_t rows = 0;

  std::array<uint16_t, 4> compression_vtable{6, 8, 4};
  int32_t compression = 8;
  uint32_t is_zstd = 0;
};
static_assert(sizeof(MessageStart) == 96);

/// An array's length and nulls, or a buffer's offset and size.
using Pair = std::array<int64_t, 2>;

/// A vector, after the four bytes that align its elements.
void append_pairs(std::string& metadata, const std::vector<Pair>& pairs) {
  append_raw(metadata, static_cast<uint64_t>(pairs.size()) << 32);
  for (const Pair& pair : pairs) append_raw(metadata, pair);
}

class BodyBuilder {
 public:
  BodyBuilder(Codec codec, BufferPool& pool)
      : codec_(codec), pool_(pool), alignment_(codec == Codec::None ? 64 : 8), zeros_(pool.allocate(alignment_)) {
    std::fill_n(zeros_.data(), zeros_.size(), 0);
  }

  void add(const Field& field, const Array& array, int64_t start, int64_t count) {
    const int64_t nulls = array.count_nulls(start, count);
    nodes_.push_back({count, nulls});
    if (array.shape.has_validity())
      add_buffer(nulls == 0 ? Buffer() : bits_of(array.validity, array.offset + start, count));
    switch (array.shape.layout) {
      case Layout::Null: break;
      case Layout::Bool: add_buffer(bits_of(array.values, array.offset + start, count)); break;
      case Layout::Fixed: add_values(array.values, array.offset + start, count, array.shape.width); break;
      case Layout::DenseUnion: add_dense_union(field, array, start, count); break;
      default: add_with_inner(field, array, start, count);
    }
  }

  EncodedBlock finish(int64_t rows) {
    MessageStart start{.body_size = size_, .rows = rows, .is_zstd = static_cast<uint32_t>(codec_ == Codec::Zstd)};
    if (codec_ != Codec::None)
      start.batch_vtable[5] = offsetof(MessageStart, to_compression) - offsetof(MessageStart, batch);
    start.to_buffers = sizeof start - offsetof(MessageStart, to_buffers) + 8 + nodes_.size() * sizeof(Pair) + 4;
    std::string head(8, '\xff');
    append_raw(head, start);
    append_pairs(head, nodes_);
    append_pairs(head, buffers_);
    head.resize(round_up(std::ssize(head), alignment_));
    pieces_.insert(pieces_.begin(), pool_.copy(as_bytes(head)));
    store(pieces_[0].data() + 4, static_cast<uint32_t>(head.size() - 8));
    EncodedBlock block{.rows = rows, .pieces = std::move(pieces_)};
    // What follows the offset in a footer's Block.
    append_raw(block.index_entry, std::ssize(head));
    append_raw(block.index_entry, size_);
    return block;
  }

 private:
  void add_with_inner(const Field& field, const Array& array, int64_t start, int64_t count) {
    const Layout layout = array.shape.layout;
    const ByteRange inner = count == 0 ? ByteRange() : inner_range(array, start, count);
    if (layout == Layout::Binary || layout == Layout::List) {
      with_offset_type(array.shape.width, [&]<class Offset>(Offset) { add_offsets<Offset>(array, start, count); });
    }
    if (layout == Layout::Binary) add_values(array.values, inner.offset, inner.size, 1);
    if (layout == Layout::SparseUnion) add_values(array.values, array.offset + start, count, 1);
    for (size_t i = 0; i < array.children.size(); ++i)
      add(field.children[i], array.children[i], inner.offset, inner.size);
  }

  // Its children hold the rows in any order, and others too.
  void add_dense_union(const Field& field, const Array& array, int64_t start, int64_t count) {
    ArrayBuilder builder(field, pool_);
    builder.append(array, start, count);
    const Array compact = builder.finish();
    add_values(compact.values, 0, count, 1);
    add_values(compact.offsets, 0, count, sizeof(int32_t));
    for (size_t i = 0; i < compact.children.size(); ++i) {
      add(field.children[i], compact.children[i], 0, compact.children[i].length);
    }
  }

  template <class Offset>
  void add_offsets(const Array& array, int64_t start, int64_t count) {
    const Buffer rebased = pool_.allocate((count + 1) * int64_t{sizeof(Offset)});
    const std::span to(rebased.as<Offset>(), count + 1);
    to[0] = 0;
    if (count > 0) {
      const Offset* from = array.offsets.as<Offset>() + array.offset + start;
      std::transform(from, from + count + 1, to.begin(), [first = *from](Offset offset) { return offset - first; });
    }
    add_buffer(rebased);
  }

  Buffer bits_of(const Buffer& bitmap, int64_t start, int64_t count) {
    if (count == 0) return {};
    BitmapBuilder bits(pool_);
    bits.append(bitmap.data(), start, count);
    bits.append_run(false, -count & 7);
    return bits.finish();
  }

  void add_values(const Buffer& values, int64_t start, int64_t count, int64_t width) {
    add_buffer(count == 0 ? Buffer() : values.slice(start * width, count * width));
  }

  void add_buffer(const Buffer& buffer) {
    const int64_t start = size_;
    if (codec_ == Codec::None || buffer.empty()) {
      add_piece(buffer);
    } else {
      const Buffer plain_size = pool_.allocate(sizeof(int64_t));
      store(plain_size.data(), buffer.size());
      add_piece(plain_size);
      add_piece(compress(codec_, kBufferZstdLevel, buffer.bytes(), pool_));
    }
    buffers_.push_back({start, size_ - start});
    add_piece(zeros_.slice(0, -size_ & (alignment_ - 1)));
  }

  void add_piece(Buffer piece) {
    size_ += piece.size();
    if (!piece.empty()) pieces_.push_back(std::move(piece));
  }

  Codec codec_;
  BufferPool& pool_;
  int64_t alignment_;
  Buffer zeros_;
  std::vector<Pair> nodes_;
  std::vector<Pair> buffers_;
  std::vector<Buffer> pieces_;
  int64_t size_ = 0;
};

}  // namespace

EncodedBlock Encoder::encode(const Batch& batch) {
  BodyBuilder body(codec_, pool_);
  for (size_t column = 0; column < batch.arrays->size(); ++column) {
    const Field& field = schema_.fields[column];
    const Array& array = (*batch.arrays)[column];
    if (!has_widths_of(array, field)) {
      throw Error(ErrorKind::Usage, concat("column '", field.name, "' has a value too large for its 32-bit offsets"),
                  "give a schema with large_string, large_binary or large_list");
    }
    body.add(field, array, batch.first_row, batch.rows);
  }
  return body.finish(batch.rows);
}

}  // namespace headrace::ipc
