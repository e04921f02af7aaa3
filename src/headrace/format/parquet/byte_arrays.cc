#include "headrace/format/parquet/byte_arrays.h"

#include <algorithm>
#include <array>
#include <functional>
#include <numeric>
#include <optional>

#include "headrace/column/gather.h"
#include "headrace/format/parquet/values.h"

namespace headrace::parquet {
namespace {

constexpr uint32_t kSizeBytes = sizeof(uint32_t);
constexpr int64_t kLineBytes = 64;
constexpr int64_t kLinesAtOnce = 8;
constexpr int64_t kBytesSentAhead = 3 * kKiB;

// Ids and hashes all have one size. Then nothing need be measured, and no load waits for the size before it.
std::optional<uint32_t> find_common_size(Bytes page, int64_t count) {
  const auto size = ByteCursor(page).read<uint32_t>();
  const int64_t stride = int64_t{kSizeBytes} + size;
  if (count > std::ssize(page) / stride) return std::nullopt;
  for (int64_t i = 1; i < count; ++i) {
    if (load<uint32_t>(&page[i * stride]) != size) return std::nullopt;
  }
  return size;
}

/// Returns the largest.
uint32_t read_sizes(Bytes page, std::span<uint32_t> sizes) {
  ByteCursor cursor(page);
  uint32_t longest = 0;
  int64_t sent_for = 0;
  for (uint32_t& size : sizes) {
    // Each size lies after the string before it, so the walk would wait for memory at every step.
    const int64_t at = cursor.position() - page.data();
    const int64_t ahead = std::min(at + kBytesSentAhead, std::ssize(page));
    for (sent_for = std::max(sent_for, at); sent_for < ahead; sent_for += kLinesAtOnce * kLineBytes) {
      for (int64_t line = 0; line < kLinesAtOnce; ++line) __builtin_prefetch(&page[sent_for] + line * kLineBytes);
    }
    size = cursor.read<uint32_t>();
    cursor.take(size);
    longest = std::max(longest, size);
  }
  return longest;
}

template <class IndexAt>
void append_of_one_size(Bytes page, int64_t size, int64_t count, IndexAt index_at, ArrayBuilder& into) {
  copy_pieces(page, count, size, into.extend_binary(count, size), [=](size_t i) {
    return ByteRange{kSizeBytes + static_cast<int64_t>(index_at(i)) * (kSizeBytes + size), size};
  });
}

}  // namespace

void read_byte_arrays(ByteCursor& cursor, int64_t count, ArrayBuilder& into) {
  for_each_slab(count, [&](int64_t slab) {
    const Bytes page = cursor.rest();
    if (const std::optional<uint32_t> size = find_common_size(page, slab)) {
      append_of_one_size(page, *size, slab, std::identity(), into);
      cursor.take(slab * (int64_t{kSizeBytes} + *size));
      return;
    }
    std::array<uint32_t, kSlab> buffer;
    const auto sizes = std::span(buffer).first(slab);
    const uint32_t longest = read_sizes(page, sizes);
    int64_t end = 0;
    copy_pieces(page, slab, longest, into.extend_binary(sizes), [&end, sizes](size_t i) {
      const ByteRange piece{end + kSizeBytes, sizes[i]};
      end = piece.end();
      return piece;
    });
    cursor.take(end);
  });
}

void view_byte_arrays(const Buffer& page, ByteCursor& cursor, int64_t count, ViewBuilder& into) {
  for_each_slab(count, [&](int64_t slab) {
    std::array<uint32_t, kSlab> starts;
    std::array<uint32_t, kSlab> sizes;
    read_sizes(cursor.rest(), std::span(sizes).first(slab));
    for (int64_t i = 0; i < slab; ++i) {
      starts[i] = static_cast<uint32_t>(cursor.take(int64_t{kSizeBytes} + sizes[i]).data() - page.data()) + kSizeBytes;
    }
    into.append(page, std::span(starts).first(slab), std::span(sizes).first(slab));
  });
}

void skip_byte_arrays(ByteCursor& cursor, int64_t count) {
  for_each_slab(count, [&](int64_t slab) {
    std::array<uint32_t, kSlab> sizes;
    read_sizes(cursor.rest(), std::span(sizes).first(slab));
    cursor.take(std::accumulate(sizes.begin(), sizes.begin() + slab, slab * kSizeBytes));
  });
}

ByteArrayDictionary::ByteArrayDictionary(Buffer page, int64_t size, BufferPool& pool)
    : page_(std::move(page)), readable_(page_.size()) {
  if (size == 0) return;
  if (size > page_.size() / kSizeBytes) throw EndOfBytes();
  if (page_.size() > UINT32_MAX - kSizeBytes) corrupt("it is larger than a page can be");
  // Copying the last few entries takes an unpredictable branch unless there is slack, and here they are most entries.
  if (page_.size() <= 64 * kKiB) {
    page_ = pool.copy(page_.bytes());
    readable_ += BufferPool::kSlack;
  }
  if (const std::optional<uint32_t> common = find_common_size(page_.bytes(), size)) {
    longest_ = *common;
    return;
  }
  starts_ = pool.allocate((size + 1) * kSizeBytes);
  const std::span starts(starts_.as<uint32_t>(), size + 1);
  starts[0] = kSizeBytes;
  longest_ = read_sizes(page_.bytes(), starts.subspan(1));
  std::partial_sum(starts.begin(), starts.end(), starts.begin(),
                   [](uint32_t start, uint32_t bytes) { return start + (bytes + kSizeBytes); });
}

void ByteArrayDictionary::append(std::span<const uint32_t> indices, ArrayBuilder& into) const {
  const Bytes page(page_.data(), readable_);
  if (starts_.empty()) {
    append_of_one_size(page, longest_, std::ssize(indices), [indices](size_t i) { return indices[i]; }, into);
    return;
  }
  std::array<uint32_t, kSlab> starts;
  std::array<uint32_t, kSlab> sizes;
  locate(indices, starts.data(), sizes.data());
  copy_pieces(page, indices.size(), longest_, into.extend_binary(std::span(sizes).first(indices.size())),
              [&](size_t i) { return ByteRange{starts[i], sizes[i]}; });
}

void ByteArrayDictionary::view(std::span<const uint32_t> indices, ViewBuilder& into) const {
  std::array<uint32_t, kSlab> starts;
  std::array<uint32_t, kSlab> sizes;
  locate(indices, starts.data(), sizes.data());
  into.append(page_, std::span(starts).first(indices.size()), std::span(sizes).first(indices.size()));
}

void ByteArrayDictionary::locate(std::span<const uint32_t> indices, uint32_t* starts, uint32_t* sizes) const {
  if (starts_.empty()) {
    std::fill_n(sizes, indices.size(), longest_);
    std::ranges::transform(indices, starts, [this](uint32_t at) { return kSizeBytes + at * (kSizeBytes + longest_); });
    return;
  }
  const uint32_t* entries = starts_.as<uint32_t>();
  for (size_t i = 0; i < indices.size(); ++i) {
    const uint32_t* entry = entries + indices[i];
    const uint32_t start = entry[0];
    sizes[i] = entry[1] - start - kSizeBytes;
    starts[i] = start;
  }
}

}  // namespace headrace::parquet
