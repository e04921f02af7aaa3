#include "headrace/column/digest.h"

#include <algorithm>
#include <array>

#include "headrace/base/hash.h"
#include "headrace/column/builder.h"

namespace headrace {
namespace {

constexpr int64_t kRowsAtOnce = 1024;

template <class T>
void add_integers(RunningSum& sum, const T* values, int64_t count) {
  sum.update({reinterpret_cast<const uint8_t*>(values), count * sizeof(T)});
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

void ColumnDigest::add_valid_rows(const Field& field, const Array& array, int64_t start, int64_t count) {
  const int64_t first = array.offset + start;
  const int64_t width = array.shape.width;
  switch (array.shape.layout) {
    case Layout::Fixed: values_.update(array.values.bytes().subspan(first * width, count * width)); break;
    case Layout::Bool:
      for (int64_t done = 0; done < count; done += kRowsAtOnce) {
        std::array<uint8_t, kRowsAtOnce> flags;
        const int64_t rows = std::min(kRowsAtOnce, count - done);
        bits_to_flags(array.values.data(), first + done, rows, flags.data());
        add_integers(values_, flags.data(), rows);
      }
      break;
    case Layout::BinaryView:
      add_sizes(array, start, count);
      for (int64_t row = start; row < start + count; ++row) values_.update(array.bytes_at(row));
      break;
    case Layout::Binary:
    case Layout::List: {
      add_sizes(array, start, count);
      const int64_t begin = array.offset_at(start);
      const int64_t size = array.offset_at(start + count) - begin;
      if (children_.empty()) {
        values_.update(array.values.bytes().subspan(begin, size));
      } else {
        children_[0].update(field.children[0], array.children[0], begin, size);
      }
      break;
    }
    case Layout::FixedList:
      children_[0].update(field.children[0], array.children[0], first * width, count * width);
      break;
    case Layout::SparseUnion:
    case Layout::DenseUnion: add_union(field, array, start, count); break;
    default:
      for (size_t i = 0; i < children_.size(); ++i)
        children_[i].update(field.children[i], array.children[i], first, count);
  }
}

void ColumnDigest::add_sizes(const Array& array, int64_t start, int64_t count) {
  std::array<uint32_t, kRowsAtOnce> sizes;
  for (int64_t done = 0; done < count; done += kRowsAtOnce) {
    const int64_t first = array.offset + start + done;
    const int64_t rows = std::min(kRowsAtOnce, count - done);
    if (array.shape.layout == Layout::BinaryView) {
      for (int64_t i = 0; i < rows; ++i) sizes[i] = array.values.as<BinaryView>()[first + i].size;
    } else {
      with_offset_type(array.shape.width, [&]<class Offset>(Offset) {
        const Offset* offsets = array.offsets.as<Offset>() + first;
        for (int64_t i = 0; i < rows; ++i) sizes[i] = static_cast<uint32_t>(offsets[i + 1] - offsets[i]);
      });
    }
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
