#include <algorithm>
#include <array>
#include <utility>

#include "headrace/format/lines.h"
#include "headrace/format/marked_blocks.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "headrace/format/line_feeds.cc"
#include <hwy/foreach_target.h>
// Must follow foreach_target.h.
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace headrace::HWY_NAMESPACE {
namespace {
namespace hn = hwy::HWY_NAMESPACE;

constexpr size_t kStep = 64;

HWY_INLINE uint64_t find_feeds(const uint8_t* at) {
  const hn::CappedTag<uint8_t, kStep> block;
  uint64_t feeds = 0;
  HWY_UNROLL(4)
  for (size_t i = 0; i < kStep; i += hn::MaxLanes(block)) {
    feeds |= hn::BitsFromMask(block, hn::Eq(hn::LoadU(block, at + i), hn::Set(block, '\n'))) << i;
  }
  return feeds;
}

/// Of fewer bytes than a step, though it reads a whole one.
HWY_INLINE uint64_t find_last_feeds(const uint8_t* at, size_t size) {
  return find_feeds(at) & ((uint64_t{1} << size) - 1);
}

/// Counts the line feeds from `at`, of which `readable` bytes may be read.
HWY_INLINE size_t count_feeds(const uint8_t* at, size_t size, size_t readable) {
  size_t count = 0;
  size_t done = 0;
  for (; done + kStep <= size; done += kStep) count += hwy::PopCount(find_feeds(at + done));
  if (done + kStep > readable) return count + std::count(at + done, at + size, '\n');
  return count + hwy::PopCount(find_last_feeds(at + done, size - done));
}

size_t cut_at_feeds(Bytes bytes, std::vector<Bytes>& lines) {
  constexpr size_t kPieceBytes = 8 << 10;
  constexpr int kGroup = 2;
  std::array<uint32_t, kPieceBytes + kGroup> feeds;  // NOLINT(*-member-init): only what is written is read.
  const uint8_t* start = bytes.data();
  for (Bytes left = bytes; !left.empty();) {
    const Bytes piece = left.first(std::min(left.size(), kPieceBytes));
    left = left.subspan(piece.size());
    MarkedBlocks blocks;
    size_t done = 0;
    for (; done + kStep <= piece.size(); done += kStep) {
      prefetch_text(&piece[done]);
      blocks.add(find_feeds(&piece[done]), done);
    }
    if (done < piece.size()) blocks.add(find_last_feeds(&piece[done], piece.size() - done), done);
    const std::span found(feeds.data(), blocks.write_offsets<kGroup>(feeds.data()));
    lines.resize(lines.size() + found.size());
    Bytes* line = lines.data() + (lines.size() - found.size());
    for (const uint32_t feed : found) {
      const uint8_t* end = piece.data() + feed + 1;
      *line++ = {std::exchange(start, end), end};
    }
  }
  return start - bytes.data();
}

size_t count_all_feeds(Bytes bytes) { return count_feeds(bytes.data(), bytes.size(), bytes.size()); }

void count_feeds_before(std::span<const Bytes> records, Bytes bytes, uint32_t* counts) {
  const uint8_t* counted_to = bytes.data();
  size_t count = 0;
  for (const Bytes record : records) {
    count += count_feeds(counted_to, record.data() - counted_to, bytes.data() + bytes.size() - counted_to);
    counted_to = record.data();
    *counts++ = count;
  }
}

}  // namespace
}  // namespace headrace::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace headrace {
namespace {

HWY_EXPORT(cut_at_feeds);
HWY_EXPORT(count_all_feeds);
HWY_EXPORT(count_feeds_before);

}  // namespace

int64_t frame_lines(Bytes bytes, bool is_end, std::vector<Bytes>& lines) {
  const size_t end = HWY_DYNAMIC_DISPATCH(cut_at_feeds)(bytes, lines);
  if (!is_end) return static_cast<int64_t>(end);
  if (end < bytes.size()) lines.push_back(bytes.subspan(end));
  return std::ssize(bytes);
}

int64_t count_line_feeds(Bytes bytes) { return static_cast<int64_t>(HWY_DYNAMIC_DISPATCH(count_all_feeds)(bytes)); }

std::vector<uint32_t> count_line_feeds_before(std::span<const Bytes> records, Bytes bytes) {
  std::vector<uint32_t> counts(records.size());
  HWY_DYNAMIC_DISPATCH(count_feeds_before)(records, bytes, counts.data());
  return counts;
}

}  // namespace headrace
#endif
