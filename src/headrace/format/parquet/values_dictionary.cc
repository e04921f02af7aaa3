// RLE_DICTIONARY: a byte that gives the indices' width, then hybrid runs. The dictionary page is PLAIN.
#include <array>

#include "headrace/format/parquet/hybrid.h"
#include "headrace/format/parquet/kernels.h"
#include "headrace/format/parquet/values.h"

namespace headrace::parquet {
namespace {

class DictionaryIndices final : public ValueDecoder {
 public:
  DictionaryIndices(EncodedValues values, const Dictionary& dictionary)
      : values_(std::move(values)), dictionary_(dictionary) {
    ByteCursor cursor(values_.bytes.bytes());
    const int width = cursor.read<uint8_t>();
    runs_ = HybridDecoder(cursor.rest(), width);
  }

  void read(int64_t count, ArrayBuilder& into) override {
    const uint8_t* bytes = dictionary_.is_identity ? runs_.take_bytes(count) : nullptr;
    if (bytes == nullptr) {
      read_entries(count, into);
    } else if (values_.may_share) {
      share_values(values_.bytes, bytes, count, into);
    } else {
      copy_bytes(into.extend_fixed(count), bytes, count);
    }
  }

  void view(int64_t count, ViewBuilder& into) override {
    for_each_indices(count, [&](std::span<const uint32_t> indices) {
      if (!dictionary_.byte_arrays || largest_of(indices) >= dictionary_.size) refuse(largest_of(indices));
      dictionary_.byte_arrays->view(indices, into);
    });
  }

  void skip(int64_t count) override { runs_.skip(count); }

 private:
  template <class Action>
  void for_each_indices(int64_t count, const Action& action) {
    for_each_slab(count, [&](int64_t slab) {
      alignas(64) std::array<uint32_t, kSlab + kKernelSlack> buffer;
      runs_.read(slab, buffer.data());
      action(std::span(buffer).first(slab));
    });
  }

  void read_entries(int64_t count, ArrayBuilder& into) {
    const Array& entries = dictionary_.values;
    const bool is_fixed = entries.shape.layout == Layout::Fixed;
    if (is_fixed && entries.shape.width == 1 && runs_.width() <= 8) {
      const std::span bytes(into.extend_fixed(count), count);
      runs_.read(count, bytes.data());
      if (!translate_bytes(entries.values.bytes(), bytes)) refuse(std::ranges::max(bytes));
      return;
    }
    if (is_fixed) count -= copy_ascent(count, into);
    for_each_indices(count, [&](std::span<uint32_t> indices) {
      const int64_t slab = std::ssize(indices);
      if (is_fixed ? !look_up(entries.values.bytes(), entries.shape.width, indices, into.extend_fixed(slab))
                   : largest_of(indices) >= dictionary_.size) {
        refuse(largest_of(indices));
      }
      if (dictionary_.byte_arrays) {
        dictionary_.byte_arrays->append(indices, into);
      } else if (!is_fixed) {
        into.gather(entries, indices);
      }
    });
  }

  int64_t copy_ascent(int64_t limit, ArrayBuilder& into) {
    const Array& entries = dictionary_.values;
    const auto [first, count] = runs_.skip_ascent(limit);
    if (count == 0) return 0;
    if (first + count > entries.length) refuse(first + count - 1);
    const int64_t width = entries.shape.width;
    copy_bytes(into.extend_fixed(count), entries.values.data() + first * width, count * width);
    return count;
  }

  [[noreturn]] void refuse(int64_t index) const {
    corrupt("index ", index, " is outside a dictionary of ", dictionary_.size, " values");
  }

  EncodedValues values_;
  const Dictionary& dictionary_;
  HybridDecoder runs_;
};

bool counts_from_zero(Bytes bytes) {
  for (size_t i = 0; i < bytes.size(); ++i) {
    if (bytes[i] != i) return false;
  }
  return true;
}

}  // namespace

Dictionary::Dictionary(const Leaf& leaf, Buffer page, int64_t entries, BufferPool& pool) : size(entries) {
  if (leaf.physical == Physical::ByteArray) {
    byte_arrays.emplace(std::move(page), size, pool);
    return;
  }
  if (leaf.physical == Physical::Boolean) {
    static const Field booleans("", "b");
    ArrayBuilder builder(booleans, pool);
    make_plain_decoder({&leaf, std::move(page), false})->read(size, builder);
    values = builder.finish();
    return;
  }
  if (size * leaf.stored_width > page.size()) throw EndOfBytes();
  values.shape = {Layout::Fixed, static_cast<int32_t>(leaf.width)};
  values.length = size;
  if (leaf.width == leaf.stored_width) {
    // look_up copes with any alignment, so the page serves where it lies.
    values.values = page.slice(0, size * leaf.width);
  } else {
    values.values = pool.allocate(size * leaf.width);
    convert_values(leaf, page.data(), size, values.values.data());
  }
  is_identity = leaf.width == 1 && size == 256 && counts_from_zero(values.values.bytes());
}

std::unique_ptr<ValueDecoder> make_dictionary_decoder(EncodedValues values, const Dictionary& dictionary) {
  return std::make_unique<DictionaryIndices>(std::move(values), dictionary);
}

}  // namespace headrace::parquet
