#include "headrace/dedup/routing.h"

#include <algorithm>
#include <utility>

#include "headrace/base/hash.h"

namespace headrace::dedup {

MemberRouter::MemberRouter(int sketch_bytes, size_t parts, int64_t memory, ByteSink& sink)
    : sketch_bytes_(sketch_bytes),
      parts_(parts),
      buckets_(parts, static_cast<int64_t>(sizeof(Member)) + sketch_bytes, memory, sink) {}

void MemberRouter::add(const Block& block) {
  const size_t labels = block.labels.size() / sizeof(Edge);
  size_t next_label = 0;
  for (size_t number = 0; number < block.holders.size() / sizeof(Holder); ++number) {
    const auto holder = entry_at<Holder>(block.holders, number);
    uint64_t component = block.first_id + number;
    if (next_label < labels && entry_at<Edge>(block.labels, next_label).from == component) {
      component = entry_at<Edge>(block.labels, next_label++).to;
    } else if (holder.twins == 1 || block.is_reference) {
      continue;
    }
    const uint64_t row = block.first_row + holder.row;
    uint8_t* entry = buckets_.add(part_of(hash_combine(0, component), parts_));
    store(entry, block.is_reference ? Member{component, 0, row, 1} : Member{component, holder.rank, row, holder.twins});
    std::memcpy(entry + sizeof(Member), &block.sketches[number * sketch_bytes_], sketch_bytes_);
  }
}

RemovalRouter::RemovalRouter(std::vector<uint64_t> starts, int64_t memory, ByteSink& sink)
    : starts_(std::move(starts)), buckets_(starts_.size(), sizeof(Removal), memory, sink) {}

void RemovalRouter::add(const Removal& removal) {
  buckets_.add(std::ranges::upper_bound(starts_, removal.row) - starts_.begin() - 1, removal);
}

void RemovalRouter::add_all(Bytes removals) {
  for_each_entry<Removal>(removals, [this](const Removal& removal) { add(removal); });
}

}  // namespace headrace::dedup
