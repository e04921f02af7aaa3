#include "headrace/dedup/member_sorter.h"

#include <algorithm>
#include <queue>

namespace headrace::dedup {
namespace {

/// Merging takes this fraction of the memory, and leaves the rest to the visitor.
constexpr size_t kMergingShare = 8;

struct SortKey {
  uint64_t component;
  uint64_t rank;
  uint64_t row;
  const uint8_t* member;
  size_t run;

  static SortKey of(const uint8_t* entry, size_t run = 0) {
    const auto member = load<Member>(entry);
    return {member.component, member.rank, member.row, entry, run};
  }

  auto operator<=>(const SortKey&) const = default;
};

}  // namespace

MemberSorter::MemberSorter(int sketch_bytes, int64_t expected_bytes, int64_t memory, Spill& spill)
    : entry_bytes_(sizeof(Member) + sketch_bytes),
      capacity_(std::max<size_t>(memory / (entry_bytes_ + sizeof(SortKey)), 1) * entry_bytes_),
      spill_(spill) {
  members_.reserve(std::min<size_t>(capacity_, expected_bytes));
}

void MemberSorter::add(Bytes members) {
  while (!members.empty()) {
    if (members_.size() == capacity_) spill_run();
    const Bytes fitting = members.first(std::min(members.size(), capacity_ - members_.size()));
    members_.insert(members_.end(), fitting.begin(), fitting.end());
    members = members.subspan(fitting.size());
  }
}

void MemberSorter::visit_in_order(const std::function<void(const uint8_t*)>& visit) const {
  constexpr size_t kAhead = 8;
  std::vector<SortKey> keys(members_.size() / entry_bytes_);
  for (size_t i = 0; i < keys.size(); ++i) keys[i] = SortKey::of(&members_[i * entry_bytes_]);
  std::ranges::sort(keys);
  for (size_t i = 0; i < keys.size(); ++i) {
    const uint8_t* coming = keys[std::min(i + kAhead, keys.size() - 1)].member;
    __builtin_prefetch(coming);
    __builtin_prefetch(coming + entry_bytes_ / 2);
    __builtin_prefetch(coming + entry_bytes_ - 1);
    visit(keys[i].member);
  }
}

void MemberSorter::spill_run() {
  RunWriter writer(spill_);
  visit_in_order([&](const uint8_t* member) { writer.write({member, entry_bytes_}); });
  runs_.push_back(writer.finish());
  members_.clear();
}

void MemberSorter::merge_runs(const std::function<void(const uint8_t*)>& visit) {
  const int64_t buffer_bytes = std::min(static_cast<int64_t>(capacity_ / kMergingShare / runs_.size()), kMiB);
  std::vector<SpillReader> readers;
  readers.reserve(runs_.size());
  std::priority_queue<SortKey, std::vector<SortKey>, std::greater<>> heads;
  const auto advance = [&](size_t run) {
    if (const uint8_t* member = readers[run].next()) heads.push(SortKey::of(member, run));
  };
  for (const ByteRange run : runs_) {
    readers.emplace_back(spill_, run, entry_bytes_, buffer_bytes);
    advance(readers.size() - 1);
  }
  while (!heads.empty()) {
    const SortKey least = heads.top();
    heads.pop();
    visit(least.member);
    advance(least.run);
  }
}

int64_t MemberSorter::close() {
  if (runs_.empty()) return static_cast<int64_t>(members_.size() / entry_bytes_ * (entry_bytes_ + sizeof(SortKey)));
  spill_run();
  members_.shrink_to_fit();
  return static_cast<int64_t>(capacity_ / kMergingShare);
}

void MemberSorter::drain(const std::function<void(const uint8_t*)>& visit) {
  if (runs_.empty()) {
    visit_in_order(visit);
  } else {
    merge_runs(visit);
  }
}

}  // namespace headrace::dedup
