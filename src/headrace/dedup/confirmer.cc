#include "headrace/dedup/confirmer.h"

#include <algorithm>
#include <utility>

#include "headrace/dedup/signer.h"

namespace headrace::dedup {
namespace {

/// Keeps the least few, in order.
template <class Item, class Key>
void offer(std::vector<Item>& least, const Item& item, const Key& key) {
  if (least.size() == ClusterSummary::kExamples) {
    if (key(least.back()) < key(item)) return;
    least.pop_back();
  }
  least.insert(std::ranges::upper_bound(least, key(item), {}, key), item);
}

}  // namespace

Confirmer::Confirmer(const ConfirmSettings& settings, int64_t expected_bytes, int64_t memory, Spill& spill)
    : settings_(settings),
      entry_bytes_(sizeof(Member) + settings.signature.sketch_bytes()),
      memory_(memory),
      spill_(spill),
      sorter_(settings.signature.sketch_bytes(), expected_bytes, memory / 2, spill) {
  const int sketch_bytes = settings.signature.sketch_bytes();
  while (least_equal_bytes_ < sketch_bytes &&
         estimate_similarity(least_equal_bytes_, sketch_bytes) < settings.threshold.value_or(0)) {
    ++least_equal_bytes_;
  }
}

ClusterSummary Confirmer::finish(RemovalRouter& removals) {
  removals_ = &removals;
  keepers_ = std::make_unique<Keepers>(settings_.signature, memory_ - sorter_.close());
  std::vector<uint8_t> places(settings_.signature.band_count());
  std::optional<uint64_t> component;
  sorter_.drain([&](const uint8_t* entry) {
    const uint64_t next = load<Member>(entry).component;
    if (std::exchange(component, next) != next) finish_component();
    std::ranges::fill(places, Keepers::kPlacesInBand);
    visit(entry, places);
  });
  finish_component();
  return std::move(summary_);
}

void Confirmer::visit(const uint8_t* entry, std::span<uint8_t> places) {
  const auto member = load<Member>(entry);
  const uint8_t* sketch = entry + sizeof(Member);
  // A reference stays, but is of no use as a keeper where an earlier one would always be found first.
  const bool is_reference = member.row < settings_.first_own_row;
  const int needed = is_reference && settings_.threshold ? settings_.signature.sketch_bytes() : least_equal_bytes_;
  if (const std::optional<Keepers::Match> match = keepers_->find(sketch, needed, places)) {
    if (!is_reference) remove(member, *match);
  } else if (!keepers_->is_full()) {
    keepers_->add(sketch, places);
    clusters_.push_back({.keeper = member.row, .rows = member.twins, .example = member.row});
  } else {
    if (!deferred_) deferred_.emplace(spill_);
    deferred_->write({entry, entry_bytes_});
    deferred_->write(places);
  }
}

void Confirmer::remove(const Member& member, Keepers::Match match) {
  Cluster& cluster = clusters_[match.keeper];
  const double similarity = estimate_similarity(match.equal_bytes, settings_.signature.sketch_bytes());
  const Removal removal{member.row, cluster.keeper, similarity};
  removals_->add(removal);
  cluster.rows += member.twins;
  if (cluster.example == cluster.keeper) cluster = {cluster.keeper, cluster.rows, member.row, similarity};
  if (similarity < 1) {
    offer(summary_.borderline, removal, [](const Removal& each) { return std::pair(each.similarity, each.row); });
  }
}

void Confirmer::finish_component() {
  finish_generation();
  const size_t bands = settings_.signature.band_count();
  while (deferred_) {
    SpillReader members(spill_, deferred_->finish(), static_cast<int64_t>(entry_bytes_ + bands), 256 * kKiB);
    deferred_.reset();
    keepers_->start(false);
    while (uint8_t* entry = members.next()) visit(entry, {entry + entry_bytes_, bands});
    finish_generation();
  }
  keepers_->start(true);
}

void Confirmer::finish_generation() {
  for (const Cluster& cluster : clusters_) {
    if (cluster.rows == 1) continue;
    ++summary_.sizes[cluster.rows];
    offer(summary_.largest, cluster, [](const Cluster& each) { return std::pair(~each.rows, each.keeper); });
  }
  clusters_.clear();
}

}  // namespace headrace::dedup
