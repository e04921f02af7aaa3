#include "headrace/column/array.h"

#include <cstddef>

#include "headrace/column/inner_range.h"

namespace headrace {

int64_t Array::count_nulls(int64_t start, int64_t count) const {
  if (shape.layout == Layout::Null) return count;
  return validity.empty() ? 0 : count - count_set_bits(validity.data(), offset + start, count);
}

int64_t Array::integer_at(const Buffer& buffer, int64_t row) const {
  const uint8_t* at = buffer.data() + (offset + row) * shape.width;
  switch (shape.width) {
    case 1: return *at;
    case 2: return load<uint16_t>(at);
    case 4: return load<uint32_t>(at);
    default: return load<int64_t>(at);
  }
}

Bytes Array::bytes_at(int64_t row) const {
  if (shape.layout == Layout::Binary) return {values.data() + offset_at(row), values.data() + offset_at(row + 1)};
  const uint8_t* at = values.data() + (offset + row) * sizeof(BinaryView);
  const auto view = load<BinaryView>(at);
  const uint8_t* data = view.size <= BinaryView::kMaxInline ? at + offsetof(BinaryView, prefix)
                                                            : view_data[view.buffer].data() + view.offset;
  return {data, static_cast<size_t>(view.size)};
}

Array Array::slice(int64_t start, int64_t count) const {
  Array sliced = *this;
  sliced.offset += start;
  sliced.length = count;
  return sliced;
}

int64_t Array::byte_size(int64_t start, int64_t count) const {
  switch (shape.layout) {
    case Layout::Bool: return ceil_div(count, 8);
    case Layout::Binary: return count * shape.width + inner_range(*this, start, count).size;
    case Layout::BinaryView: {
      int64_t total = count * int64_t{sizeof(BinaryView)};
      for (int64_t row = start; row < start + count; ++row) total += is_valid(row) ? std::ssize(bytes_at(row)) : 0;
      return total;
    }
    case Layout::List:
    case Layout::FixedList:
    case Layout::Struct:
    case Layout::SparseUnion: {
      const ByteRange inner = inner_range(*this, start, count);
      int64_t total = shape.layout == Layout::List ? count * shape.width : 0;
      for (const Array& child : children) total += child.byte_size(inner.offset, inner.size);
      return total;
    }
    default: return count * shape.width;
  }
}

}  // namespace headrace
