#include "headrace/io/cache/inventory.h"

#include <algorithm>

namespace headrace::io::cache {

void Inventory::put(const Entry& entry) {
  const Place place(entry.file, entry.range.offset);
  if (const auto old = slots_.find(place); old != slots_.end()) erase(old);
  const Slot& slot = slots_.emplace(place, Slot{.entry = entry, .used = clock_++}).first->second;
  const int64_t cost = disk_cost(entry.range.size);
  Group& group = group_of(entry);
  group.by_age.emplace_hint(group.by_age.end(), slot.used, &slot.entry);
  group.recent_bytes += cost;
  group.disk_bytes += cost;
  disk_bytes_ += cost;
}

void Inventory::remove(const Entry& entry) {
  const auto slot = slots_.find({entry.file, entry.range.offset});
  if (slot != slots_.end() && slot->second.entry.id == entry.id) erase(slot);
}

void Inventory::erase(std::map<Place, Slot>::iterator slot) {
  const auto& [entry, used] = slot->second;
  const int64_t cost = disk_cost(entry.range.size);
  Group& group = group_of(entry);
  group.by_age.erase(used);
  if (used >= group.recent_from) {
    group.recent_bytes -= cost;
  } else {
    group.by_next_use.erase({-entry.next_use, used});
  }
  group.disk_bytes -= cost;
  disk_bytes_ -= cost;
  if (group.by_age.empty() && !entry.is_metadata()) runs_.erase(entry.run);
  slots_.erase(slot);
}

std::vector<Entry> Inventory::oldest_first() const {
  std::vector<Slot> slots;
  slots.reserve(slots_.size());
  for (const auto& [place, slot] : slots_) slots.push_back(slot);
  std::ranges::sort(slots, {}, &Slot::used);
  std::vector<Entry> entries(slots.size());
  std::ranges::transform(slots, entries.begin(), &Slot::entry);
  return entries;
}

const Entry* Inventory::at_or_after(const FileHash& file, int64_t offset) const {
  const auto next = slots_.upper_bound({file, offset});
  if (next != slots_.begin()) {
    const Entry& previous = std::prev(next)->second.entry;
    if (previous.file == file && offset < previous.range.end()) return &previous;
  }
  return next != slots_.end() && next->first.first == file ? &next->second.entry : nullptr;
}

void Inventory::Group::keep_recent(int64_t bytes) {
  for (auto oldest = by_age.lower_bound(recent_from); oldest != by_age.end(); ++oldest) {
    const auto [used, entry] = *oldest;
    const int64_t cost = disk_cost(entry->range.size);
    if (recent_bytes - cost < bytes) return;
    by_next_use.emplace(std::pair(-entry->next_use, used), entry);
    recent_bytes -= cost;
    recent_from = used + 1;
  }
}

bool Inventory::evict_one(const Eviction& eviction) {
  // A success changes these containers, so nothing is looked at after one.
  const auto evict_from = [&](const auto& entries) {
    return std::ranges::any_of(entries, [&](const auto& ranked) { return eviction.try_evict(*ranked.second); });
  };

  std::vector<std::pair<uint64_t, Group*>> runs;
  runs.reserve(runs_.size());
  for (auto& [run, group] : runs_) runs.emplace_back(run, &group);
  std::ranges::sort(runs, {}, [](const auto& run) { return run.second->by_age.begin()->first; });
  std::vector<Group*> live;
  for (const auto& [run, group] : runs) {
    if (eviction.is_live(run)) {
      live.push_back(group);
    } else if (evict_from(group->by_age)) {
      return true;
    }
  }
  if (metadata_.disk_bytes > eviction.metadata_bytes && evict_from(metadata_.by_age)) return true;

  // The times of two runs cannot be compared. One that has finished with an entry gives way, or else the largest.
  for (Group* group : live) group->keep_recent(eviction.recent_bytes);
  std::ranges::sort(live, std::greater(), [](const Group* group) {
    const bool has_spare = !group->by_next_use.empty() && group->by_next_use.begin()->second->next_use == kNeverAgain;
    return std::pair(has_spare, group->disk_bytes);
  });
  return std::ranges::any_of(live, [&](const Group* group) { return evict_from(group->by_next_use); }) ||
         std::ranges::any_of(live, [&](const Group* group) { return evict_from(group->by_age); }) ||
         evict_from(metadata_.by_age);
}

}  // namespace headrace::io::cache
