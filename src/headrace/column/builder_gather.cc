// Appending rows of another array by index: the inner loop of the row shuffle.
#include <array>

#include "headrace/column/builder.h"
#include "headrace/column/gather.h"

namespace headrace {
namespace {

bool is_dense(const Array& array) { return array.shape.layout == Layout::Fixed && array.validity.empty(); }

}  // namespace

void ArrayBuilder::gather(const Array& source, std::span<const uint32_t> indices) {
  const int64_t count = std::ssize(indices);
  const Shape shape = source.shape;
  if (count == 0) return;
  if (shape.is_union()) {
    for (const uint32_t index : indices) append(source, index, 1);
    return;
  }
  if (!source.validity.empty()) validity_from(length_).gather(source.validity.data(), source.offset, indices);
  switch (shape.layout) {
    case Layout::Bool: bits_.gather(source.values.data(), source.offset, indices); break;
    case Layout::Fixed:
      gather_fixed(source.values.data() + source.offset * shape.width, shape.width, indices,
                   values_.extend(count * shape.width));
      break;
    case Layout::Binary:
    case Layout::List: gather_ragged(source, indices); break;
    case Layout::FixedList: gather_fixed_lists(source, indices); break;
    default:
      for (size_t i = 0; i < children_.size(); ++i) {
        children_[i].gather(source.children[i].slice(source.offset, source.length), indices);
      }
  }
  length_ += count;
}

void ArrayBuilder::gather_ragged(const Array& source, std::span<const uint32_t> indices) {
  const bool is_list = !children_.empty();
  if (source.shape != field_->shape || (is_list && !is_dense(source.children[0]))) {
    for (const uint32_t index : indices) append_values(source, index, 1);
    return;
  }
  // A list of numbers is copied like a string of wider characters.
  const Array& elements = is_list ? source.children[0] : source;
  const int64_t width = is_list ? elements.shape.width : 1;
  const int64_t skipped = is_list ? elements.offset * width : 0;
  const Bytes bytes = elements.values.bytes().subspan(skipped);
  with_offset_type(source.shape.width, [&]<class Offset>(Offset) {
    const Offset* from = source.offsets.as<Offset>() + source.offset;
    // Each slab's rows are sent for while they are measured, and are in cache when they are copied.
    constexpr size_t kRowsAtOnce = 256;
    std::array<ByteRange, kRowsAtOnce> pieces;
    for (size_t done = 0; done < indices.size(); done += kRowsAtOnce) {
      const size_t count = std::min(kRowsAtOnce, indices.size() - done);
      auto* starts = offsets_.extend<Offset>(static_cast<int64_t>(count));
      const int64_t begin = ragged_end();
      int64_t end = begin;
      int64_t longest = 0;
      for (size_t i = 0; i < count; ++i) {
        const Offset* row = from + indices[done + i];
        const int64_t first = row[0];
        const int64_t size = row[1] - first;
        __builtin_prefetch(bytes.data() + first * width);
        pieces[i] = {first * width, size * width};
        starts[i] = static_cast<Offset>(std::exchange(end, end + size));
        longest = std::max(longest, size);
      }
      uint8_t* out = is_list ? children_[0].extend_fixed(end - begin) : values_.extend(end - begin);
      copy_pieces(bytes, count, longest * width, out, [&pieces](size_t i) { return pieces[i]; });
    }
  });
}

void ArrayBuilder::gather_fixed_lists(const Array& source, std::span<const uint32_t> indices) {
  const Array& elements = source.children[0];
  const int64_t size = source.shape.width;
  if (is_dense(elements)) {
    const int64_t width = elements.shape.width;
    gather_fixed(elements.values.data() + (elements.offset + source.offset * size) * width, size * width, indices,
                 children_[0].extend_fixed(std::ssize(indices) * size));
  } else {
    for (const uint32_t index : indices) append_values(source, index, 1);
  }
}

}  // namespace headrace
