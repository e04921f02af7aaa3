#include "headrace/format/parquet/dictionary_builder.h"

#include <algorithm>
#include <array>
#include <bit>
#include <vector>

#include "headrace/base/growing_buffer.h"
#include "headrace/base/hash.h"

namespace headrace::parquet {
namespace {

constexpr int64_t kSampleValues = 2048;

/// A value of up to 16 bytes, or else its hash and size.
struct Key {
  static constexpr int64_t kMostBytes = 16;

  uint64_t low = 0;
  uint64_t high = 0;

  /// `readable` bytes may be read, from the value on.
  static Key of(const uint8_t* value, int64_t size, int64_t readable) {
    if (size > kMostBytes) return {hash_bytes({value, value + size}), static_cast<uint64_t>(size) | kIsHash};
    unsigned __int128 bits = 0;
    readable >= kMostBytes ? std::memcpy(&bits, value, kMostBytes) : std::memcpy(&bits, value, size);
    const auto* mask = &kMasks[kMostBytes - size];
    return {static_cast<uint64_t>(bits) & load<uint64_t>(mask),
            static_cast<uint64_t>(bits >> 64) & load<uint64_t>(mask + 8)};
  }

  uint64_t hash() const {
    const uint64_t mixed = (low + high * 0xc2b2ae3d27d4eb4f) * 0x9e3779b97f4a7c15;
    return (mixed ^ mixed >> 32) * 0x9e3779b97f4a7c15;
  }
  bool operator==(const Key&) const = default;

 private:
  static constexpr uint64_t kIsHash = uint64_t{1} << 63;
  static constexpr auto kMasks = [] {
    std::array<uint8_t, 2 * kMostBytes> masks{};
    std::fill_n(masks.begin(), kMostBytes, 0xff);
    return masks;
  }();
};

/// Numbers distinct values. A byte array's length counts as part of it.
class DistinctValues {
 public:
  explicit DistinctValues(int64_t values)
      : slots_(std::bit_ceil(static_cast<uint64_t>(4 * std::min(values, kSampleValues)))) {
    entries_.reserve(slots_.size() / 4 + 1);
  }

  int64_t size() const { return std::ssize(entries_); }
  int64_t bytes() const { return bytes_; }

  /// For the first of `values`. Returns the end of those.
  [[gnu::flatten]] const uint8_t* find_indices(Bytes values, int64_t width, std::span<uint32_t> indices) {
    const auto find_each = [&](const auto& size_at) {
      const uint8_t* at = values.data();
      for (uint32_t& index : indices) {
        const int64_t size = size_at(at);
        index = index_of(at, size, values.data() + values.size() - at);
        at += size;
      }
      return at;
    };
    // The usual widths get loops of their own, in which most of a key is known.
    if (width == 4) return find_each([](const uint8_t*) { return 4; });
    if (width == 8) return find_each([](const uint8_t*) { return 8; });
    return find_each([width](const uint8_t* at) { return width > 0 ? width : int64_t{4} + load<uint32_t>(at); });
  }

  Buffer join(BufferPool& pool) const {
    GrowingBuffer joined(pool);
    joined.plan(bytes_);
    for (const Entry& entry : entries_) joined.append(entry.value.data(), std::ssize(entry.value));
    return joined.finish();
  }

 private:
  struct Entry {
    Key key;
    Bytes value;
  };

  uint32_t index_of(const uint8_t* value, int64_t size, int64_t readable) {
    const Key key = Key::of(value, size, readable);
    size_t slot = home_of(key);
    for (; slots_[slot] != 0; slot = (slot + 1) & (slots_.size() - 1)) {
      const Entry& entry = entries_[slots_[slot] - 1];
      if (entry.key == key && std::ssize(entry.value) == size &&
          (size <= Key::kMostBytes || std::memcmp(entry.value.data(), value, size) == 0)) {
        return slots_[slot] - 1;
      }
    }
    entries_.push_back({key, {value, value + size}});
    bytes_ += size;
    slots_[slot] = entries_.size();
    if (4 * entries_.size() > slots_.size()) grow();
    return entries_.size() - 1;
  }

  size_t home_of(Key key) const { return key.hash() >> (std::countl_zero(slots_.size()) + 1); }

  [[gnu::noinline]] void grow() {
    slots_.assign(4 * slots_.size(), 0);
    for (size_t i = 0; i < entries_.size(); ++i) {
      size_t slot = home_of(entries_[i].key);
      while (slots_[slot] != 0) slot = (slot + 1) & (slots_.size() - 1);
      slots_[slot] = i + 1;
    }
  }

  /// An entry's index plus one, or 0.
  std::vector<uint32_t> slots_;
  std::vector<Entry> entries_;
  int64_t bytes_ = 0;
};

}  // namespace

std::optional<BuiltDictionary> build_dictionary(std::span<const ShreddedRows> pages, int64_t width, bool must_pay,
                                                BufferPool& pool) {
  int64_t count = 0;
  int64_t plain_bytes = 0;
  for (const ShreddedRows& page : pages) {
    count += page.value_count;
    plain_bytes += page.values.size();
  }
  if (count == 0) return std::nullopt;
  DistinctValues distinct(count);
  const auto can_still_halve = [&](int64_t values) {
    const auto index_bits = static_cast<int64_t>(std::bit_width(static_cast<uint64_t>(distinct.size())));
    return 2 * (distinct.bytes() + values * index_bits / 8) <= plain_bytes / count * values;
  };
  GrowingBuffer indices(pool);
  int64_t done = 0;
  for (const ShreddedRows& page : pages) {
    const uint8_t* at = page.values.data();
    const uint8_t* const end = at + page.values.size();
    for (int64_t left = page.value_count; left > 0;) {
      constexpr int64_t kValuesBetweenChecks = 64;
      const int64_t part = std::min(left, kValuesBetweenChecks);
      at = distinct.find_indices({at, end}, width, std::span(indices.extend<uint32_t>(part), part));
      left -= part;
      done += part;
      if (must_pay && !can_still_halve(done <= kSampleValues ? std::min(count, kSampleValues) : count)) {
        return std::nullopt;
      }
      if (done >= kSampleValues) indices.plan(count * int64_t{sizeof(uint32_t)});
    }
  }
  return BuiltDictionary{.entries = distinct.join(pool), .size = distinct.size(), .indices = indices.finish()};
}

}  // namespace headrace::parquet
