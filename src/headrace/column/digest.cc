#include "headrace/column/digest.h"

#include <algorithm>
#include <array>
#include <numeric>

#include "headrace/base/hash.h"
#include "headrace/column/builder.h"
#include "headrace/column/gather.h"
#include "headrace/column/inner_range.h"

namespace headrace {
namespace {

constexpr int64_t kRowsAtOnce = 1024;
constexpr int64_t kWidestGathered = 16;

template <class T>
void add_integers(RunningSum& sum, const T* values, int64_t count) {
  sum.update({reinterpret_cast<const uint8_t*>(values), count * sizeof(T)});
}

/// Runs of nulls are short in real data, and the strings of a view array lie apart.
bool is_scattered(const Array& array) {
  const auto [layout, width] = array.shape;
  const bool is_flat = layout == Layout::Binary || (layout == Layout::Fixed && width <= kWidestGathered);
  return layout == Layout::BinaryView || (is_flat && !array.validity.empty());
}

void add_views(const Array& array, std::span<const uint32_t> rows, uint32_t* sizes, RunningSum& sum) {
  const BinaryView* views = array.values.as<BinaryView>() + array.offset;
  std::array<uint8_t, kRowsAtOnce * BinaryView::kMaxInline> staged;
  size_t used = 0;
  for (const uint32_t row : rows) {
    const BinaryView& view = views[row];
    *sizes++ = view.size;
    if (view.size <= BinaryView::kMaxInline) {
      std::memcpy(&staged[used], reinterpret_cast<const uint8_t*>(&view) + sizeof view.size, BinaryView::kMaxInline);
      used += view.size;
    } else {
      if (used > 0) sum.update(std::span(staged).first(std::exchange(used, 0)));
      sum.update(array.view_data[view.buffer].bytes().subspan(view.offset, view.size));
    }
  }
  sum.update(std::span(staged).first(used));
}

template <class Offset>
void add_strings(const Array& array, std::span<const uint32_t> rows, uint32_t* sizes, RunningSum& sum) {
  const Offset* offsets = array.offsets.as<Offset>() + array.offset;
  int64_t total = 0;
  for (const uint32_t row : rows) total += * sizes++ = static_cast<uint32_t>(offsets[row + 1] - offsets[row]);
  const Offset begin = offsets[rows.front()];
  // A null may have bytes under it, though it seldom does.
  if (total == offsets[rows.back() + 1] - begin) {
    sum.update(array.values.bytes().subspan(begin, total));
  } else {
    for (const uint32_t row : rows) sum.update(array.bytes_at(row));
  }
}

}  // namespace

void ColumnDigest::update(const Field& field, const Array& array, int64_t start, int64_t count) {
  if (array.shape.is_encoding() && array.shape.layout != Layout::BinaryView) {
    const Field plain = without_encodings(field);
    BufferPool pool;
    ArrayBuilder expanded(plain, pool);
    expanded.append(array, start, count);
    update(plain, expanded.finish(), 0, count);
    return;
  }
  if (is_scattered(array)) {
    add_scattered(array, start, count);
    return;
  }
  children_.resize(array.children.size());
  for_each_validity_run(array, start, count, [&](int64_t first, int64_t run, bool valid) {
    if (valid) {
      add_valid_rows(field, array, first, run);
    } else {
      for (int64_t row = rows_; row < rows_ + run; ++row) add_integers(null_rows_, &row, 1);
    }
    rows_ += run;
  });
}

void ColumnDigest::add_scattered(const Array& array, int64_t start, int64_t count) {
  std::array<uint32_t, kRowsAtOnce + kFoundBitsSlack> found;
  std::array<int64_t, kRowsAtOnce> null_rows;
  for (int64_t done = 0; done < count; done += kRowsAtOnce) {
    const Array slab = array.slice(start + done, std::min(kRowsAtOnce, count - done));
    int64_t nulls = 0;
    if (!slab.validity.empty()) nulls = find_bits(slab.validity.data(), slab.offset, slab.length, false, found.data());
    if (nulls == 0) {
      std::iota(found.begin(), found.begin() + slab.length, 0);
    } else {
      std::transform(found.begin(), found.begin() + nulls, null_rows.begin(),
                     [this](uint32_t row) { return rows_ + row; });
      add_integers(null_rows_, null_rows.data(), nulls);
      find_bits(slab.validity.data(), slab.offset, slab.length, true, found.data());
    }
    if (nulls < slab.length) add_rows_at(slab, std::span(found).first(slab.length - nulls));
    rows_ += slab.length;
  }
}

void ColumnDigest::add_rows_at(const Array& array, std::span<const uint32_t> rows) {
  const int32_t width = array.shape.width;
  if (array.shape.layout == Layout::Fixed) {
    std::array<uint8_t, kRowsAtOnce * kWidestGathered + BufferPool::kSlack> gathered;
    gather_fixed(array.values.data() + array.offset * width, width, rows, gathered.data());
    values_.update(std::span(gathered).first(rows.size() * width));
    return;
  }
  std::array<uint32_t, kRowsAtOnce> sizes;
  if (array.shape.layout == Layout::BinaryView) {
    add_views(array, rows, sizes.data(), values_);
  } else {
    with_offset_type(width, [&]<class Offset>(Offset) { add_strings<Offset>(array, rows, sizes.data(), values_); });
  }
  add_integers(sizes_, sizes.data(), std::ssize(rows));
}

void ColumnDigest::add_valid_rows(const Field& field, const Array& array, int64_t start, int64_t count) {
  const int64_t first = array.offset + start;
  const Layout layout = array.shape.layout;
  const int64_t width = array.shape.width;
  switch (layout) {
    case Layout::Fixed: values_.update(array.values.bytes().subspan(first * width, count * width)); break;
    case Layout::Bool:
      for (int64_t done = 0; done < count; done += kRowsAtOnce) {
        std::array<uint8_t, kRowsAtOnce> flags;
        const int64_t rows = std::min(kRowsAtOnce, count - done);
        bits_to_flags(array.values.data(), first + done, rows, flags.data());
        add_integers(values_, flags.data(), rows);
      }
      break;
    case Layout::SparseUnion:
    case Layout::DenseUnion: add_union(field, array, start, count); break;
    default: {
      if (layout == Layout::Binary || layout == Layout::List) add_sizes(array, start, count);
      const ByteRange inner = inner_range(array, start, count);
      if (layout == Layout::Binary) values_.update(array.values.bytes().subspan(inner.offset, inner.size));
      for (size_t i = 0; i < children_.size(); ++i) {
        children_[i].update(field.children[i], array.children[i], inner.offset, inner.size);
      }
    }
  }
}

void ColumnDigest::add_sizes(const Array& array, int64_t start, int64_t count) {
  std::array<uint32_t, kRowsAtOnce> sizes;
  for (int64_t done = 0; done < count; done += kRowsAtOnce) {
    const int64_t first = array.offset + start + done;
    const int64_t rows = std::min(kRowsAtOnce, count - done);
    with_offset_type(array.shape.width, [&]<class Offset>(Offset) {
      const Offset* offsets = array.offsets.as<Offset>() + first;
      for (int64_t i = 0; i < rows; ++i) sizes[i] = static_cast<uint32_t>(offsets[i + 1] - offsets[i]);
    });
    add_integers(sizes_, sizes.data(), rows);
  }
}

void ColumnDigest::add_union(const Field& field, const Array& array, int64_t start, int64_t count) {
  const std::vector<int> codes = union_type_codes(field);
  add_integers(values_, array.values.data() + array.offset + start, count);
  for (int64_t row = array.offset + start; row < array.offset + start + count; ++row) {
    const auto member = std::ranges::find(codes, array.values.data()[row]) - codes.begin();
    const int64_t at = array.shape.layout == Layout::DenseUnion ? array.offsets.as<int32_t>()[row] : row;
    children_[member].update(field.children[member], array.children[member], at, 1);
  }
}

uint64_t ColumnDigest::value() const {
  // An untouched child must count the same as one that was never made.
  if (rows_ == 0 && values_.size() == 0) return 0;
  uint64_t hash = rows_;
  for (const RunningSum* sum : {&values_, &sizes_, &null_rows_}) hash = hash_combine(hash, sum->value());
  for (const ColumnDigest& child : children_) hash = hash_combine(hash, child.value());
  return hash;
}

int64_t ColumnDigest::bytes() const {
  int64_t total = values_.size();
  for (const ColumnDigest& child : children_) total += child.bytes();
  return total;
}

}  // namespace headrace
