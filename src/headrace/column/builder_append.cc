// Appending a range of another array, and expanding its encodings on the way.
#include <algorithm>
#include <array>
#include <ranges>

#include "headrace/base/error.h"
#include "headrace/column/builder.h"
#include "headrace/column/inner_range.h"
#include "headrace/column/offset_widths.h"

namespace headrace {
namespace {

constexpr int64_t kIndicesAtOnce = 1024;

}  // namespace

void ArrayBuilder::share(const Array& source, int64_t start, int64_t count) {
  if (would_share(count) && has_widths_of(source, *field_)) {
    shared_ = source.slice(start, count);
    length_ = count;
  } else {
    append(source, start, count);
  }
}

void ArrayBuilder::append(const Array& source, int64_t start, int64_t count) {
  if (count == 0) return;
  const Layout layout = source.shape.layout;
  if (layout == Layout::RunEnd) {
    append_runs(source, start, count);
  } else if (layout == field_->shape.layout) {
    if (source.shape.has_validity() && source.count_nulls(start, count) > 0) {
      validity_from(length_).append(source.validity.data(), source.offset + start, count);
    }
    append_values(source, start, count);
    length_ += count;
  } else {
    // In these layouts what lies under a null means nothing, or has another size than ours.
    for_each_validity_run(source, start, count, [&](int64_t first, int64_t run, bool valid) {
      if (!valid && layout == Layout::List && !field_->nullable) {
        append_empty(run);  // A required list has gaps only under a null parent.
      } else if (!valid) {
        append_nulls(run);
      } else if (layout == Layout::Dictionary) {
        append_dictionary(source, first, run);
      } else if (layout == Layout::List) {
        append_lists_of_fixed_size(source, first, run);
      } else {
        append_views(source, first, run);
      }
    });
  }
}

void ArrayBuilder::append_values(const Array& source, int64_t start, int64_t count) {
  const int64_t first = source.offset + start;
  const Layout layout = source.shape.layout;
  const int64_t width = source.shape.width;
  switch (layout) {
    case Layout::Bool: bits_.append(source.values.data(), first, count); break;
    case Layout::Fixed: values_.append(source.values.data() + first * width, count * width); break;
    case Layout::DenseUnion: append_union(source, start, count); break;
    default: {
      if (layout == Layout::Binary || layout == Layout::List) append_offsets(source, start, count);
      const ByteRange inner = inner_range(source, start, count);
      if (layout == Layout::Binary) values_.append(source.values.data() + inner.offset, inner.size);
      for (size_t i = 0; i < children_.size(); ++i) children_[i].append(source.children[i], inner.offset, inner.size);
    }
  }
  if (source.shape.is_union()) values_.append(source.values.data() + first, count);
}

void ArrayBuilder::append_offsets(const Array& source, int64_t start, int64_t count) {
  const int64_t shift = ragged_end() - source.offset_at(start);
  with_offset_type(source.shape.width, [&]<class From>(From) {
    with_offset_type(field_->shape.width, [&]<class To>(To) {
      const From* from = source.offsets.as<From>() + source.offset + start;
      std::transform(from, from + count, offsets_.extend<To>(count),
                     [shift](From offset) { return static_cast<To>(offset + shift); });
    });
  });
}

void ArrayBuilder::append_lists_of_fixed_size(const Array& source, int64_t start, int64_t count) {
  const int64_t size = field_->shape.width;
  for (int64_t row = start; row < start + count; ++row) {
    const int64_t found = source.offset_at(row + 1) - source.offset_at(row);
    if (found != size) corrupt("a list has ", found, " elements, where its type says ", size);
  }
  children_[0].append(source.children[0], source.offset_at(start), count * size);
  length_ += count;
}

void ArrayBuilder::append_union(const Array& source, int64_t start, int64_t count) {
  const std::vector<int> codes = union_type_codes(*field_);
  for (int64_t row = source.offset + start; row < source.offset + start + count; ++row) {
    const auto member = std::ranges::find(codes, source.values.data()[row]) - codes.begin();
    *offsets_.extend<int32_t>(1) = static_cast<int32_t>(children_[member].length_);
    children_[member].append(source.children[member], source.offsets.as<int32_t>()[row], 1);
  }
}

void ArrayBuilder::append_dictionary(const Array& source, int64_t start, int64_t count) {
  const Array& dictionary = source.children[0];
  const auto limit = static_cast<uint64_t>(std::min<int64_t>(dictionary.length, UINT32_MAX));
  const bool can_gather = has_widths_of(dictionary, *field_);
  std::array<uint32_t, kIndicesAtOnce> indices;
  for (int64_t done = 0; done < count; done += kIndicesAtOnce) {
    const std::span slab(indices.data(), std::min(kIndicesAtOnce, count - done));
    for (int64_t i = 0; i < std::ssize(slab); ++i) {
      const int64_t index = source.integer_at(source.values, start + done + i);
      if (static_cast<uint64_t>(index) >= limit)
        corrupt("index ", index, " is outside a dictionary of ", limit, " values");
      slab[i] = static_cast<uint32_t>(index);
    }
    if (can_gather) {
      gather(dictionary, slab);
    } else {
      for (const uint32_t index : slab) append(dictionary, index, 1);
    }
  }
}

void ArrayBuilder::append_runs(const Array& source, int64_t start, int64_t count) {
  const Array& ends = source.children[0];
  const auto end_of = [&](int64_t run) { return ends.integer_at(ends.values, run); };
  const int64_t first = source.offset + start;
  int64_t run = *std::ranges::upper_bound(std::views::iota(int64_t{0}, ends.length), first, {}, end_of);
  for (int64_t row = first; row < first + count; ++row) {
    while (end_of(run) <= row) ++run;
    append(source.children[1], run, 1);
  }
}

void ArrayBuilder::append_views(const Array& source, int64_t start, int64_t count) {
  for (int64_t row = start; row < start + count; ++row) {
    repeat_ragged_end(1);
    if (source.shape.layout == Layout::ListView) {
      children_[0].append(source.children[0], source.offset_at(row), source.integer_at(source.values, row));
    } else {
      const Bytes bytes = source.bytes_at(row);
      values_.append(bytes.data(), std::ssize(bytes));
    }
  }
  length_ += count;
}

}  // namespace headrace
