// The three encodings that are built on delta.h.
#include <array>
#include <numeric>
#include <vector>

#include "headrace/format/parquet/delta.h"
#include "headrace/format/parquet/values.h"

namespace headrace::parquet {
namespace {

class DeltaIntegers final : public ValueDecoder {
 public:
  explicit DeltaIntegers(EncodedValues values)
      : width_(values.leaf->width), bytes_(std::move(values.bytes)), deltas_(bytes_.bytes()) {}

  void read(int64_t count, ArrayBuilder& into) override {
    for_each_slab(count, [&](int64_t slab) {
      uint8_t* out = into.extend_fixed(slab);
      switch (width_) {
        case 1: deltas_.read(slab, out); break;
        case 2: deltas_.read(slab, reinterpret_cast<uint16_t*>(out)); break;
        case 4: deltas_.read(slab, reinterpret_cast<uint32_t*>(out)); break;
        default: deltas_.read(slab, reinterpret_cast<uint64_t*>(out));
      }
    });
  }

  void skip(int64_t count) override {
    std::array<uint8_t, kSlab> ignored;
    for_each_slab(count, [&](int64_t slab) { deltas_.read(slab, ignored.data()); });
  }

 private:
  int64_t width_;
  Buffer bytes_;
  DeltaDecoder deltas_;
};

/// All the sizes, delta-encoded, then all the bytes.
class SizedStrings {
 public:
  explicit SizedStrings(Bytes bytes) : sizes_(bytes), bytes_(sizes_.rest()) {}

  Bytes read(std::span<uint32_t> sizes) {
    sizes_.read(std::ssize(sizes), sizes.data());
    return bytes_.take(std::accumulate(sizes.begin(), sizes.end(), uint64_t{0}));
  }

 private:
  DeltaDecoder sizes_;
  ByteCursor bytes_;
};

class DeltaLengths final : public ValueDecoder {
 public:
  explicit DeltaLengths(EncodedValues values) : bytes_(std::move(values.bytes)), strings_(bytes_.bytes()) {}

  void read(int64_t count, ArrayBuilder& into) override {
    std::array<uint32_t, kSlab> sizes;
    for_each_slab(count, [&](int64_t slab) {
      const Bytes bytes = strings_.read(std::span(sizes).first(slab));
      copy_bytes(into.extend_binary(std::span(sizes).first(slab)), bytes.data(), std::ssize(bytes));
    });
  }

  void skip(int64_t count) override {
    std::array<uint32_t, kSlab> sizes;
    for_each_slab(count, [&](int64_t slab) { strings_.read(std::span(sizes).first(slab)); });
  }

 private:
  Buffer bytes_;
  SizedStrings strings_;
};

/// How much of the previous string each starts with, delta-encoded, then the rest of each as SizedStrings.
class DeltaPrefixes final : public ValueDecoder {
 public:
  explicit DeltaPrefixes(EncodedValues values)
      : width_(values.leaf->width),
        bytes_(std::move(values.bytes)),
        prefixes_(bytes_.bytes()),
        suffixes_(prefixes_.rest()) {}

  void read(int64_t count, ArrayBuilder& into) override {
    for_each_slab(count, [&](int64_t slab) {
      const uint8_t* suffix = start_slab(slab);
      uint8_t* out = width_ > 0 ? into.extend_fixed(slab) : into.extend_binary(std::span(sizes_).first(slab));
      const uint8_t* previous = last_.data();
      for (int64_t i = 0; i < slab; ++i) {
        const uint32_t rest = sizes_[i] - shared_[i];
        copy_bytes(out, previous, shared_[i]);
        copy_bytes(out + shared_[i], suffix, rest);
        suffix += rest;
        previous = std::exchange(out, out + sizes_[i]);
      }
      last_.assign(previous, previous + sizes_[slab - 1]);
    });
  }

  void skip(int64_t count) override {
    for_each_slab(count, [&](int64_t slab) {
      const uint8_t* suffix = start_slab(slab);
      for (int64_t i = 0; i < slab; ++i) {
        const uint32_t rest = sizes_[i] - shared_[i];
        last_.resize(shared_[i]);
        last_.insert(last_.end(), suffix, suffix + rest);
        suffix += rest;
      }
    });
  }

 private:
  // Fills and checks both arrays, and returns the suffixes.
  const uint8_t* start_slab(int64_t slab) {
    prefixes_.read(slab, shared_.data());
    const Bytes suffixes = suffixes_.read(std::span(sizes_).first(slab));
    for (int64_t i = 0; i < slab; ++i) {
      if (shared_[i] > (i == 0 ? last_.size() : sizes_[i - 1])) corrupt("a prefix is longer than the value before it");
      sizes_[i] += shared_[i];
      if (width_ > 0 && sizes_[i] != width_) corrupt("a value has ", sizes_[i], " bytes, where its type says ", width_);
    }
    return suffixes.data();
  }

  int64_t width_;
  Buffer bytes_;
  DeltaDecoder prefixes_;
  SizedStrings suffixes_;
  std::vector<uint8_t> last_;
  std::array<uint32_t, kSlab> shared_{};
  std::array<uint32_t, kSlab> sizes_{};
};

}  // namespace

std::unique_ptr<ValueDecoder> make_delta_integer_decoder(EncodedValues values) {
  return std::make_unique<DeltaIntegers>(std::move(values));
}

std::unique_ptr<ValueDecoder> make_delta_length_decoder(EncodedValues values) {
  return std::make_unique<DeltaLengths>(std::move(values));
}

std::unique_ptr<ValueDecoder> make_delta_prefix_decoder(EncodedValues values) {
  return std::make_unique<DeltaPrefixes>(std::move(values));
}

}  // namespace headrace::parquet
