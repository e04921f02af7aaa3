#include "headrace/loader/scan/scattered_column.h"

#include <algorithm>
#include <numeric>
#include <utility>

namespace headrace {
namespace {

constexpr int64_t kCacheLine = 64;

void copy_scattered(const uint8_t* const* starts, std::span<const uint32_t> sizes, int64_t element_bytes,
                    uint8_t* out) {
  constexpr size_t kRowsAhead = 8;
  // The processor follows a longer row by itself.
  constexpr int64_t kLinesAhead = 4;
  for (size_t row = 0; row < sizes.size(); ++row) {
    const size_t later = std::min(row + kRowsAhead, sizes.size() - 1);
    for (int64_t line = 0; line < kLinesAhead; ++line) {
      __builtin_prefetch(starts[later] + std::min(line * kCacheLine, sizes[later] * element_bytes));
    }
    const int64_t bytes = sizes[row] * element_bytes;
    copy_bytes(std::exchange(out, out + bytes), starts[row], bytes);
  }
}

}  // namespace

bool ScatteredColumn::can_hold(std::span<const Array> parts, const Field& field) {
  const bool is_list = field.shape.layout == Layout::List;
  if (is_list ? field.children[0].shape.layout != Layout::Fixed : field.shape.layout != Layout::Binary) return false;
  int64_t elements = 0;
  for (const Array& part : parts) {
    if (part.length == 0) continue;
    if (part.shape != field.shape) return false;
    if (is_list && (part.children[0].shape != field.children[0].shape || !part.children[0].validity.empty())) {
      return false;
    }
    elements += part.offset_at(part.length) - part.offset_at(0);
  }
  return elements <= UINT32_MAX;
}

ScatteredColumn::ScatteredColumn(std::vector<Array> parts, std::span<const RowWindow::Row> order, const Field& field,
                                 BufferPool& pool)
    : parts_(std::move(parts)),
      element_bytes_(field.children.empty() ? 1 : field.children[0].shape.width),
      starts_(pool.allocate(std::ssize(order) * int64_t{sizeof(uint8_t*)})),
      sizes_(pool.allocate(std::ssize(order) * int64_t{sizeof(uint32_t)})) {
  with_offset_type(field.shape.width, [&]<class Offset>(Offset) {
    std::vector<std::pair<const Offset*, const uint8_t*>> sources;
    sources.reserve(parts_.size());
    for (const Array& part : parts_) {
      const bool is_list = !part.children.empty();
      sources.emplace_back(
          part.offsets.as<Offset>() + part.offset,
          is_list ? part.children[0].values.data() + part.children[0].offset * element_bytes_ : part.values.data());
    }
    auto* start = starts_.as<const uint8_t*>();
    auto* size = sizes_.as<uint32_t>();
    for (const auto [part, row] : order) {
      const auto [offsets, values] = sources[part];
      *start++ = values + offsets[row] * element_bytes_;
      *size++ = offsets[row + 1] - offsets[row];
    }
  });
  if (std::ranges::all_of(parts_, [](const Array& part) { return part.validity.empty(); })) return;
  is_valid_ = pool.allocate(std::ssize(order));
  std::ranges::transform(order, is_valid_.data(),
                         [&](RowWindow::Row place) { return parts_[place.part].is_valid(place.row); });
}

int64_t ScatteredColumn::byte_size(int64_t first, int64_t rows) const {
  const auto* sizes = sizes_.as<uint32_t>() + first;
  return std::reduce(sizes, sizes + rows) * element_bytes_;
}

void ScatteredColumn::append_to(ArrayBuilder& builder, int64_t first, int64_t rows) const {
  const std::span<const uint32_t> sizes(sizes_.as<uint32_t>() + first, rows);
  uint8_t* out = nullptr;
  if (builder.field().children.empty()) {
    out = builder.extend_binary(sizes);
  } else {
    std::vector<uint32_t> starts(rows);
    std::exclusive_scan(sizes.begin(), sizes.end(), starts.begin(), uint32_t{0});
    builder.extend_lists(starts);
    out = builder.child(0).extend_fixed(starts.back() + sizes.back());
  }
  copy_scattered(starts_.as<const uint8_t*>() + first, sizes, element_bytes_, out);
  if (!is_valid_.empty()) builder.mark_last(is_valid_.bytes().subspan(first, rows));
}

}  // namespace headrace
