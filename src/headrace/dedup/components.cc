#include "headrace/dedup/components.h"

#include <algorithm>
#include <numeric>

namespace headrace::dedup {
namespace {

constexpr uint64_t kAlone = UINT64_MAX;

uint64_t choose_range_ids(uint64_t ids, int64_t memory) {
  constexpr int64_t kMostRanges = 4096;
  const int64_t count = std::max<int64_t>(static_cast<int64_t>(ids), 1);
  const int64_t fitting = std::clamp<int64_t>(memory / 4 * 3 / 8, 1, BufferPool::kMaxAllocation / 16);
  return ceil_div(count, std::min(ceil_div(count, fitting), kMostRanges));
}

}  // namespace

Components::Components(uint64_t ids, int64_t memory, Spill& spill)
    : ids_(ids),
      range_ids_(choose_range_ids(ids, memory)),
      ranges_(std::max<uint64_t>((ids + range_ids_ - 1) / range_ids_, 1)),
      spill_(spill),
      waiting_(ranges_ * kKinds, sizeof(Edge), memory / 4, spill),
      storage_(pool_.allocate(static_cast<int64_t>(range_ids_ * sizeof(uint64_t)))) {
  start_linking(ranges_ - 1);
}

std::span<uint64_t> Components::enter(uint64_t range) {
  first_id_ = range * range_ids_;
  return links_ = {storage_.as<uint64_t>(), std::min(range_ids_, ids_ - first_id_)};
}

void Components::start_linking(uint64_t range) {
  const std::span<uint64_t> parents = enter(range);
  std::iota(parents.begin(), parents.end(), first_id_);  // NOLINT(modernize-use-ranges): that is C++23.
}

// A root of this range, or the id below it that the path leads to. It halves the path.
inline uint64_t Components::find(uint64_t id) {
  while (id >= first_id_) {
    uint64_t& parent = links_[id - first_id_];
    if (parent == id) break;
    if (parent >= first_id_) parent = links_[parent - first_id_];
    id = parent;
  }
  return id;
}

void Components::add_edges(Bytes edges) {
  constexpr size_t kAhead = 16;
  const size_t count = edges.size() / sizeof(Edge);
  for (size_t i = 0; i < count; ++i) {
    const auto coming = entry_at<Edge>(edges, std::min(i + kAhead, count - 1));
    for (const uint64_t id : {coming.from, coming.to}) __builtin_prefetch(&links_[std::max(id, first_id_) - first_id_]);

    const auto edge = entry_at<Edge>(edges, i);
    const auto [low, high] = std::minmax({find(edge.from), find(edge.to)});
    if (low == high) continue;
    if (high >= first_id_) {
      links_[high - first_id_] = low;
    } else {
      send(kEdges, {high, low});
    }
  }
}

// Lower ranges hold only lower ids, so a root of this one is final.
void Components::finish_linking() {
  for (uint64_t id = first_id_; id < first_id_ + links_.size(); ++id) {
    const uint64_t end = find(id);
    if (end < first_id_) {
      send(kRequests, {end, id});
    } else if (end != id) {
      send(kLabels, {id, end});
    }
  }
}

void Components::resolve(uint64_t range) {
  std::ranges::fill(enter(range), kAlone);
  waiting_.drain(range * kKinds + kLabels, spill_, [this](Bytes labels) {
    for_each_entry<Edge>(labels, [this](Edge label) {
      links_[label.from - first_id_] = label.to;
      if (label.to >= first_id_) links_[label.to - first_id_] = label.to;
    });
  });
  waiting_.drain(range * kKinds + kRequests, spill_, [this](Bytes requests) {
    for_each_entry<Edge>(requests, [this](Edge request) {
      uint64_t& component = links_[request.from - first_id_];
      if (component == kAlone) component = request.from;
      send(kLabels, {request.to, component});
    });
  });
}

std::vector<int64_t> Components::finish(ByteSink& sink, std::span<const uint64_t> boundaries) {
  finish_linking();
  for (uint64_t range = ranges_ - 1; range-- > 0;) {
    start_linking(range);
    waiting_.drain(range * kKinds + kEdges, spill_, [this](Bytes edges) { add_edges(edges); });
    finish_linking();
  }

  RunWriter writer(sink);
  std::vector<int64_t> starts;
  for (uint64_t range = 0; range < ranges_; ++range) {
    resolve(range);
    for (size_t i = 0; i < links_.size(); ++i) {
      if (links_[i] == kAlone) continue;
      const uint64_t id = first_id_ + i;
      while (starts.size() < boundaries.size() && boundaries[starts.size()] <= id) starts.push_back(writer.position());
      writer.write_entry(Edge{id, links_[i]});
    }
  }
  starts.resize(boundaries.size() + 1, writer.finish().end());
  return starts;
}

}  // namespace headrace::dedup
