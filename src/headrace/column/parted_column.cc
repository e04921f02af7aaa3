#include "headrace/column/parted_column.h"

#include <algorithm>
#include <array>
#include <bit>
#include <memory>

namespace headrace {
namespace {

constexpr size_t kRowsInSlab = 256;
constexpr size_t kBoundsSentAhead = 24;
constexpr int64_t kCacheLine = 64;
// The processor fetches the rest of a longer row by itself.
constexpr int64_t kMostLinesSentFor = 16;
constexpr int64_t kLinesOnTheirWay = 48;

Layout expanded(Layout layout) { return layout == Layout::BinaryView ? Layout::Binary : layout; }
bool is_ragged(Layout layout) { return layout == Layout::Binary || layout == Layout::List; }

/// Whether each row is one run of bytes: a number, a string, or a list of numbers of which none is null.
bool has_flat_rows(const Array& array) {
  const Layout layout = expanded(array.shape.layout);
  if (layout != Layout::List && layout != Layout::FixedList) return layout == Layout::Fixed || layout == Layout::Binary;
  return array.children[0].shape.layout == Layout::Fixed && array.children[0].validity.empty();
}

[[gnu::always_inline]] inline Bytes flat_row(const Array& array, int64_t row) {
  const auto [layout, width] = array.shape;
  if (layout == Layout::BinaryView) return array.bytes_at(row);
  row += array.offset;
  int64_t first = row * width;
  int64_t count = width;
  if (is_ragged(layout)) {
    with_offset_type(width, [&]<class Offset>(Offset) {
      first = array.offsets.as<Offset>()[row];
      count = array.offsets.as<Offset>()[row + 1] - first;
    });
  }
  if (array.children.empty()) return {array.values.data() + first, static_cast<size_t>(count)};
  const Array& elements = array.children[0];
  const int64_t size = elements.shape.width;
  return {elements.values.data() + (elements.offset + first) * size, static_cast<size_t>(count * size)};
}

void send_for_bounds(const Array& array, int64_t row) {
  const Buffer& bounds = array.shape.layout == Layout::BinaryView ? array.values : array.offsets;
  if (!bounds.empty()) __builtin_prefetch(bounds.data() + (array.offset + row) * array.shape.width);
}

/// Adds rows of these sizes, and returns the memory for their bytes.
uint8_t* extend_flat(std::span<uint32_t> sizes, int64_t bytes, ArrayBuilder& into) {
  const Layout layout = into.field().shape.layout;
  if (layout == Layout::Fixed) return into.extend_fixed(std::ssize(sizes));
  if (layout == Layout::Binary) return into.extend_binary(sizes);
  const auto width = static_cast<uint32_t>(into.child(0).field().shape.width);
  if (layout == Layout::List) {
    uint32_t start = 0;
    for (uint32_t& size : sizes) size = std::exchange(start, start + size / width);
    into.extend_lists(sizes);
  } else {
    into.extend_struct(std::ssize(sizes));
  }
  return into.child(0).extend_fixed(bytes / width);
}

// Every row is a miss of the cache. Each sends for as many lines as the average row has, so no branch depends on it.
void copy_scattered(std::span<const Bytes> rows, int64_t bytes, uint8_t* out) {
  const int64_t lines = std::min(bytes / std::ssize(rows) / kCacheLine + 2, kMostLinesSentFor);
  const auto send_for = [lines](Bytes row) {
    for (int64_t line = 0; line < lines; ++line) {
      __builtin_prefetch(row.data() + std::min(line * kCacheLine, std::ssize(row)));
    }
  };
  const size_t ahead = std::min<size_t>(kLinesOnTheirWay / lines, rows.size());
  std::ranges::for_each(rows.first(ahead), send_for);
  for (size_t i = 0; i < rows.size(); ++i) {
    if (i + ahead < rows.size()) send_for(rows[i + ahead]);
    copy_bytes(out, rows[i].data(), std::ssize(rows[i]));
    out += rows[i].size();
  }
}

Buffer join_offsets(std::span<const Array> parts, int64_t rows, BufferPool& pool) {
  Buffer offsets = pool.allocate((rows + 1) * parts[0].shape.width);
  with_offset_type(parts[0].shape.width, [&]<class Offset>(Offset) {
    auto* last = offsets.as<Offset>();
    *last = 0;
    for (const Array& part : parts) {
      const Offset* from = part.offsets.as<Offset>() + part.offset;
      const Offset shift = *last - *from;
      std::transform(from + 1, from + 1 + part.length, last + 1, [shift](Offset offset) { return offset + shift; });
      last += part.length;
    }
  });
  return offsets;
}

}  // namespace

PartIndex::PartIndex(std::span<const int64_t> part_rows) {
  for (const int64_t rows : part_rows) starts_.push_back(starts_.back() + static_cast<uint32_t>(rows));
  // With this many entries to a part, few rows lie past the part that theirs names.
  constexpr size_t kEntriesInPart = 32;
  shift_ = static_cast<int>(std::bit_width(starts_.back() / part_rows.size() / kEntriesInPart));
  uint32_t part = 0;
  for (int64_t row = 0; row < starts_.back(); row += int64_t{1} << shift_) {
    while (row >= starts_[part + 1]) ++part;
    first_parts_.push_back(part);
  }
}

int64_t PartedColumn::byte_size(std::span<const uint32_t> indices) const {
  const Shape shape = parts_[0].shape;
  const int64_t offset_bytes = is_ragged(shape.layout) ? shape.width : 0;
  int64_t total = 0;
  for (size_t i = 0; i < indices.size(); ++i) {
    const PartIndex::Place later = index_.find(indices[std::min(i + kBoundsSentAhead, indices.size() - 1)]);
    send_for_bounds(parts_[later.part], later.row);
    const auto [part, row] = index_.find(indices[i]);
    const Array& array = parts_[part];
    total += has_flat_rows(array) ? offset_bytes + std::ssize(flat_row(array, row)) : array.byte_size(row, 1);
  }
  return total;
}

void PartedColumn::gather(std::span<const uint32_t> indices, ArrayBuilder& into) const {
  for (size_t done = 0; done < indices.size(); done += kRowsInSlab) {
    const auto slab = indices.subspan(done, std::min(kRowsInSlab, indices.size() - done));
    if (gather_flat(slab, into)) continue;
    for (const uint32_t index : slab) {
      const auto [part, row] = index_.find(index);
      into.append(parts_[part], row, 1);
    }
  }
}

// False, with nothing done, unless the rows are all flat.
bool PartedColumn::gather_flat(std::span<const uint32_t> indices, ArrayBuilder& into) const {
  if (into.field().shape.layout != expanded(parts_[0].shape.layout)) return false;
  std::array<Bytes, kRowsInSlab> rows;
  std::array<uint32_t, kRowsInSlab> sizes;
  std::array<uint8_t, kRowsInSlab> is_valid;
  const size_t count = indices.size();
  int64_t bytes = 0;
  for (size_t i = 0; i < count; ++i) {
    const auto [part, row] = index_.find(indices[i]);
    const Array& array = parts_[part];
    if (!has_flat_rows(array)) return false;
    rows[i] = flat_row(array, row);
    sizes[i] = static_cast<uint32_t>(rows[i].size());
    is_valid[i] = static_cast<uint8_t>(array.is_valid(row));
    bytes += std::ssize(rows[i]);
  }
  if (bytes == 0 || bytes > UINT32_MAX) return false;
  copy_scattered(std::span(rows).first(count), bytes, extend_flat(std::span(sizes).first(count), bytes, into));
  into.mark_last(std::span(is_valid).first(count));
  return true;
}

bool is_gathered_at_once(const Field& field) {
  const Layout layout = field.shape.layout;
  const bool is_list = layout == Layout::List || layout == Layout::FixedList;
  return layout == Layout::Binary || (is_list ? field.children[0] : field).shape.layout == Layout::Fixed;
}

std::optional<Array> join_in_place(std::span<const Array> parts, BufferPool& pool) {
  Array joined{.shape = parts[0].shape};
  const uint8_t* end = nullptr;
  for (const Array& part : parts) {
    const bool is_plain = part.shape == joined.shape && !part.shape.is_encoding() && part.validity.empty();
    if (!is_plain || part.length == 0 || !has_flat_rows(part)) return std::nullopt;
    if (joined.length > 0 && flat_row(part, 0).data() != end) return std::nullopt;
    end = std::to_address(flat_row(part, part.length - 1).end());
    joined.length += part.length;
  }
  const Array& first = parts[0].children.empty() ? parts[0] : parts[0].children[0];
  uint8_t* const begin = first.values.data() + (flat_row(parts[0], 0).data() - first.values.data());
  if (end == begin || end - begin > INT32_MAX) return std::nullopt;
  const Buffer values({std::make_shared<std::vector<Array>>(parts.begin(), parts.end()), begin}, end - begin);
  if (parts[0].children.empty()) {
    joined.values = values;
  } else {
    joined.children = {{.shape = first.shape, .length = values.size() / first.shape.width, .values = values}};
  }
  if (is_ragged(joined.shape.layout)) joined.offsets = join_offsets(parts, joined.length, pool);
  return joined;
}

}  // namespace headrace
