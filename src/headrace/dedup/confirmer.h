#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "headrace/dedup/keepers.h"
#include "headrace/dedup/member_sorter.h"
#include "headrace/dedup/routing.h"

namespace headrace::dedup {

struct ConfirmSettings {
  SignatureSettings signature;
  /// The least estimated similarity of a removed row to its keeper. Without one, a component keeps only its first.
  std::optional<double> threshold;
  /// The rows before this are references, which are never removed.
  uint64_t first_own_row = 0;
};

/// A kept row, and those that were removed in its favour.
struct Cluster {
  uint64_t keeper = 0;
  uint64_t rows = 0;
  /// The first that was removed, or the keeper where all are its twins.
  uint64_t example = 0;
  double similarity = 1;
};

/// What a report shows. It does not depend on the order in which it is gathered.
struct ClusterSummary {
  static constexpr size_t kExamples = 10;

  /// How many clusters have each number of rows, from 2.
  std::map<uint64_t, uint64_t> sizes;
  std::vector<Cluster> largest;
  /// Those with the least similarity.
  std::vector<Removal> borderline;
};

/// Components only gather candidates. This visits each one's members from the best to the worst, and removes those
/// that resemble one already kept.
class Confirmer {
 public:
  Confirmer(const ConfirmSettings& settings, int64_t expected_bytes, int64_t memory, Spill& spill);

  void add_members(Bytes members) { sorter_.add(members); }
  /// Call it once.
  ClusterSummary finish(RemovalRouter& removals);

 private:
  void visit(const uint8_t* entry, std::span<uint8_t> places);
  void remove(const Member& member, Keepers::Match match);
  void finish_component();
  void finish_generation();

  ConfirmSettings settings_;
  size_t entry_bytes_;
  int least_equal_bytes_ = 0;
  int64_t memory_;
  Spill& spill_;
  MemberSorter sorter_;
  /// Made once it is known how much memory the sorter leaves.
  std::unique_ptr<Keepers> keepers_;
  /// One for each keeper.
  std::vector<Cluster> clusters_;
  /// The members, with their places, that resemble no keeper of a full generation.
  std::optional<RunWriter> deferred_;
  RemovalRouter* removals_ = nullptr;
  ClusterSummary summary_;
};

}  // namespace headrace::dedup
