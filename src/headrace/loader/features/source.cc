#include "headrace/loader/features/source.h"

#include <algorithm>
#include <array>

#include "headrace/base/error.h"
#include "headrace/base/hash.h"

namespace headrace {
namespace {

/// The values that are worked on together, which stay in the first-level cache.
constexpr int64_t kTile = 1024;

template <class Action>
void with_unsigned(int64_t width, const Action& action) {
  switch (width) {
    case 1: action(uint8_t{}); break;
    case 2: action(uint16_t{}); break;
    case 4: action(uint32_t{}); break;
    default: action(uint64_t{});
  }
}

uint64_t fill_of(const FeatureSource& source) {
  if (!source.fill) source.refuse_null();
  return *source.fill;
}

/// Takes no notice of nulls. False if a value is out of range.
bool convert_tile(const FeatureSource& source, const Array& leaf, int64_t start, int64_t count, uint8_t* numbers) {
  std::array<int64_t, kTile> hashed;
  if (source.from) {
    std::array<uint8_t, kTile> flags;
    const bool has_bits = source.from == NumberType::Bool;
    if (has_bits) bits_to_flags(leaf.values.data(), leaf.offset + start, count, flags.data());
    const uint8_t* values = has_bits ? flags.data() : leaf.values.data() + (leaf.offset + start) * leaf.shape.width;
    if (source.buckets == 0) return convert_numbers(*source.from, values, count, source.to, numbers);
    hash_ids(*source.from, values, count, source.buckets, hashed.data());
  } else {
    const bool has_one_size = leaf.shape.layout == Layout::Fixed;
    const int64_t size = leaf.shape.width;
    for (int64_t i = 0; i < count; ++i) {
      const Bytes id =
          has_one_size ? leaf.values.bytes().subspan((leaf.offset + start + i) * size, size) : leaf.bytes_at(start + i);
      hashed[i] = bucket_of(hash_bytes(id), source.buckets);
    }
  }
  return convert_numbers(NumberType::Int64, reinterpret_cast<const uint8_t*>(hashed.data()), count, source.to, numbers);
}

void write_tile(const FeatureSource& source, const Array& leaf, int64_t start, int64_t count, uint8_t* numbers) {
  const int64_t width = width_of(source.to);
  if (!convert_tile(source, leaf, start, count, numbers)) {
    // It may have been what lies under a null.
    for_each_validity_run(leaf, start, count, [&](int64_t first, int64_t run, bool is_valid) {
      if (!is_valid || convert_tile(source, leaf, first, run, numbers + (first - start) * width)) return;
      throw Error(ErrorKind::Usage,
                  concat("column '", source.name, "' holds a value that does not fit in ",
                         describe_type(Field("", format_of(source.to)))),
                  "give a Feature a wider dtype or hash_buckets. JAX keeps 64 bits only under jax_enable_x64");
    });
  }
  if (leaf.validity.empty()) return;
  std::array<uint32_t, kTile + kFoundBitsSlack> places;
  const int64_t nulls = find_bits(leaf.validity.data(), leaf.offset + start, count, false, places.data());
  if (nulls == 0) return;
  with_unsigned(width, [&, fill = fill_of(source)]<class T>(T) {
    for (int64_t i = 0; i < nulls; ++i) reinterpret_cast<T*>(numbers)[places[i]] = static_cast<T>(fill);
  });
}

int64_t values_in_row(const Array& array) {
  return array.shape.layout == Layout::FixedList ? array.shape.width * values_in_row(array.children[0]) : 1;
}

}  // namespace

Nest::Nest(const Field& field) : leaf(&field), is_ragged(field.shape.layout == Layout::List) {
  if (is_ragged) leaf = leaf->children.data();
  for (; leaf->shape.layout == Layout::FixedList; leaf = leaf->children.data()) values *= leaf->shape.width;
}

bool has_null(const Array& array, int64_t start, int64_t count) {
  if (count == 0) return false;
  if (array.count_nulls(start, count) > 0) return true;
  if (array.shape.layout == Layout::List) {
    const int64_t first = array.offset_at(start);
    return has_null(array.children[0], first, array.offset_at(start + count) - first);
  }
  const int64_t width = array.shape.width;
  return array.shape.layout == Layout::FixedList &&
         has_null(array.children[0], (array.offset + start) * width, count * width);
}

void FeatureSource::refuse_null() const {
  throw Error(ErrorKind::Usage, concat("column '", name, "' holds a null, and a plain array of numbers cannot"),
              "pass fill_null= to the loader or the Feature, or leave those rows out with where()");
}

void FeatureSource::write(const Array& array, int64_t start, int64_t count, uint8_t* numbers) const {
  const int64_t width = width_of(to);
  if (array.children.empty()) {
    for (int64_t done = 0; done < count; done += kTile) {
      write_tile(*this, array, start + done, std::min(count - done, kTile), numbers + done * width);
    }
    return;
  }
  const Array& child = array.children[0];
  const int64_t values_in_element = values_in_row(child);
  const bool is_fixed = array.shape.layout == Layout::FixedList;
  const auto element_at = [&](int64_t row) {
    return is_fixed ? (array.offset + row) * array.shape.width : array.offset_at(row);
  };
  for_each_validity_run(array, start, count, [&](int64_t first, int64_t rows, bool is_valid) {
    const int64_t elements = is_valid || is_fixed ? element_at(first + rows) - element_at(first) : 0;
    if (is_valid) {
      write(child, element_at(first), elements, numbers);
    } else {
      with_unsigned(width, [&, bits = fill_of(*this)]<class T>(T) {
        std::fill_n(reinterpret_cast<T*>(numbers), elements * values_in_element, static_cast<T>(bits));
      });
    }
    numbers += elements * values_in_element * width;
  });
}

}  // namespace headrace
