#include "headrace/io/remote_extents.h"

#include <algorithm>
#include <utility>

#include "headrace/io/file_range.h"
#include "headrace/io/url.h"

namespace headrace::io {
namespace {

// A read that starts this near to what is held goes on with its sequence.
constexpr int64_t kLongestSkip = 16 * kKiB;

ByteRange between(int64_t start, int64_t end) { return {start, end - start}; }

ByteRange intersect(ByteRange a, ByteRange b) {
  return between(std::max(a.offset, b.offset), std::min(a.end(), b.end()));
}

Buffer slice(const HeldBytes& held, ByteRange range) {
  return held.bytes.slice(range.offset - held.offset, range.size);
}

void copy_overlap(const HeldBytes& from, const HeldBytes& to) {
  const ByteRange both = intersect(from.range(), to.range());
  copy_bytes(slice(to, both).data(), slice(from, both).data(), both.size);
}

HeldBytes allocate(BufferPool& pool, ByteRange range) { return {range.offset, allocate_like_file(pool, range)}; }

}  // namespace

RemoteExtents::RemoteExtents(std::shared_ptr<RemoteObject> object, Settings settings,
                             const std::vector<HeldBytes>& held)
    : object_(std::move(object)), settings_(settings) {
  for (const HeldBytes& memory : held) {
    extents_[memory.range().end()] = std::make_shared<Extent>(memory, std::vector<Part>(), memory.offset, std::nullopt);
  }
}

void RemoteExtents::request(ByteRange range, ByteRange wanted) {
  const std::scoped_lock lock(mutex_);
  if (!covers(range)) cover(wanted, sequence_start_of(range.offset));
}

Buffer RemoteExtents::read(ByteRange range, ByteRange wanted, int64_t limit) {
  if (range.size == 0) return settings_.pool->allocate(0);
  Extents extents;
  {
    const std::scoped_lock lock(mutex_);
    cover_and_read_ahead(range, wanted, limit);
    extents = overlapping(range);
    mark_read(extents, range.end());
  }
  for (const auto& extent : extents) wait_for(*extent, range);
  if (extents.size() == 1) return slice(extents.front()->memory, range);

  HeldBytes joined = allocate(*settings_.pool, range);
  for (const auto& extent : extents) copy_overlap(extent->memory, joined);
  return std::move(joined.bytes);
}

std::vector<HeldBytes> RemoteExtents::held(ByteRange range) const {
  const std::scoped_lock lock(mutex_);
  std::vector<HeldBytes> held;
  for (const auto& extent : overlapping(range)) {
    if (std::ranges::all_of(extent->parts, [](const Part& part) { return part.request->has_succeeded(); })) {
      const ByteRange both = intersect(extent->memory.range(), range);
      held.push_back({both.offset, slice(extent->memory, both)});
    }
  }
  return held;
}

RemoteExtents::Extents RemoteExtents::overlapping(ByteRange range) const {
  Extents found;
  for (auto next = extents_.upper_bound(range.offset);
       next != extents_.end() && next->second->memory.offset < range.end(); ++next) {
    found.push_back(next->second);
  }
  return found;
}

bool RemoteExtents::covers(ByteRange range) const {
  int64_t covered = 0;
  for (const auto& extent : overlapping(range)) covered += intersect(extent->memory.range(), range).size;
  return covered == range.size;
}

int64_t RemoteExtents::sequence_start_of(int64_t offset) const {
  const Extents behind = overlapping(between(offset - kLongestSkip, offset + 1));
  return behind.empty() ? offset : behind.back()->sequence_start;
}

void RemoteExtents::cover(ByteRange range, int64_t sequence_start) {
  int64_t position = range.offset;
  for (const auto& extent : overlapping(range)) {
    if (position < extent->memory.offset) add_extent(between(position, extent->memory.offset), sequence_start);
    position = extent->memory.range().end();
  }
  if (position < range.end()) add_extent(between(position, range.end()), sequence_start);
}

void RemoteExtents::add_extent(ByteRange range, int64_t sequence_start) {
  Extent extent{
      .memory = allocate(*settings_.pool, range), .parts = {}, .sequence_start = sequence_start, .read_to = {}};
  int64_t position = range.offset;
  const auto request_up_to = [&](int64_t end) {
    for (int64_t left = ceil_div(end - position, kLargestRequest); left > 0; --left) {
      const ByteRange part{position, (end - position) / left};
      extent.parts.push_back({part, object_->request(part.offset, slice(extent.memory, part), settings_.next_use)});
      position = part.end();
    }
  };
  if (settings_.lender != nullptr) {
    for (const HeldBytes& lent : settings_.lender->held(range)) {
      request_up_to(lent.offset);
      copy_overlap(lent, extent.memory);
      position = lent.range().end();
    }
  }
  request_up_to(range.end());
  extents_[range.end()] = std::make_shared<Extent>(std::move(extent));
}

// The longer a reader has gone in sequence, the further it is likely to go. So what is asked for in vain stays in
// proportion to what was needed.
void RemoteExtents::cover_and_read_ahead(ByteRange range, ByteRange wanted, int64_t limit) {
  const int64_t sequence_start = sequence_start_of(range.offset);
  const int64_t ahead = std::clamp<int64_t>(2 * (range.offset - sequence_start), 0, settings_.most_ahead);

  // Topping up only when half is used keeps the requests large.
  if (covers(between(range.offset, std::min(range.end() + ahead / 2, limit)))) return;
  cover(between(wanted.offset, std::max(wanted.end(), std::min(range.end() + ahead, limit))), sequence_start);
}

void RemoteExtents::mark_read(const Extents& extents, int64_t end) {
  for (const auto& extent : extents) {
    if (!extent->read_to) read_bytes_ += extent->memory.bytes.size();
    extent->read_to = std::max(extent->read_to.value_or(0), end);
  }
  // The extent with the least left to read goes first.
  while (read_bytes_ > settings_.kept_bytes) {
    const auto spent = std::ranges::min_element(extents_, {}, [](const auto& entry) {
      return entry.second->read_to ? entry.first - *entry.second->read_to : INT64_MAX;
    });
    read_bytes_ -= spent->second->memory.bytes.size();
    extents_.erase(spent);
  }
}

void RemoteExtents::wait_for(const Extent& extent, ByteRange range) const {
  for (const Part& part : extent.parts) {
    if (intersect(part.range, range).size <= 0 || part.request->has_succeeded()) continue;
    const ScopedTimer timer(*settings_.waited_nanoseconds);
    object_->queue().wait(part.request);
  }
}

}  // namespace headrace::io
