#include "headrace/column/view_builder.h"

#include <array>
#include <cstddef>
#include <utility>

namespace headrace {
namespace {

const Field& field_of_views() {
  static const Field field("", "w:16");
  return field;
}

}  // namespace

ViewBuilder::ViewBuilder(int64_t rows, BufferPool& pool) : views_(field_of_views(), pool) { views_.expect(rows); }

void ViewBuilder::append(const Buffer& bytes, std::span<const uint32_t> starts, std::span<const uint32_t> sizes) {
  if (data_.empty() || data_.back().data() != bytes.data() || data_.back().size() != bytes.size()) {
    data_.push_back(bytes);
  }
  const auto buffer = static_cast<int32_t>(data_.size() - 1);
  uint8_t* view = views_.extend_fixed(std::ssize(sizes));
  for (size_t i = 0; i < sizes.size(); ++i, view += sizeof(BinaryView)) {
    const auto size = static_cast<int32_t>(sizes[i]);
    store(view, BinaryView{size, 0, buffer, static_cast<int32_t>(starts[i])});
    if (size <= BinaryView::kMaxInline) copy_bytes(view + offsetof(BinaryView, prefix), bytes.data() + starts[i], size);
  }
}

void ViewBuilder::append(const Array& strings) {
  // Each stretch of the bytes must be short enough for a view to reach into.
  constexpr int64_t kStretch = INT32_MAX;
  for (int64_t row = 0; row < strings.length; ++row) {
    const int64_t start = strings.offset_at(row);
    const int64_t base = round_down(start, kStretch);
    append(strings.values.slice(base, strings.values.size() - base), std::array{static_cast<uint32_t>(start - base)},
           std::array{static_cast<uint32_t>(strings.offset_at(row + 1) - start)});
  }
}

Array ViewBuilder::finish() && {
  Array array = views_.finish();
  array.shape = {Layout::BinaryView, sizeof(BinaryView)};
  array.view_data = std::move(data_);
  return array;
}

}  // namespace headrace
