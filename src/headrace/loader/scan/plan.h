#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "headrace/loader/order_choice.h"
#include "headrace/loader/scan/byte_line.h"
#include "headrace/loader/state.h"
#include "headrace/order/mix.h"

namespace headrace {

struct ScanStream {
  Stream given;
  std::string label;
  std::shared_ptr<const std::string> name;
  ByteLine line;
  bool is_remote = false;
  /// What its batches hold, and which of its own columns those are. With packing, the one that is packed.
  std::shared_ptr<const Schema> schema;
  std::vector<uint32_t> columns;
};

/// All that is settled before a run over rows that are not counted. It never changes.
///
/// Each lane owns a share of every stream's bytes, and gives a fixed number of rows a step. It goes through its shares
/// in rounds, each of which is its part of an epoch.
struct ScanPlan {
  /// Checks the settings, and refuses a memory budget that is too small. A state supplies what it had worked out.
  static ScanPlan make(const std::vector<Stream>& streams, const LoaderSettings& settings, const SavedState* saved);

  bool is_shuffled() const { return order.shuffle != Shuffle::None; }
  bool serves_every_lane() const { return seat.lanes() == order.lanes; }
  int64_t batches_in_step() const { return seat.slots.size() / settings.batch_size; }
  /// Whether no stream waits for the others to finish a round.
  bool streams_run_freely() const { return is_endless && (has_proportions || streams.size() == 1); }
  /// Refuses to count more than a limit.
  void check_countable() const;
  /// How many portions of a file that cannot be split are held for the rank's lanes that share it. Zero if none do.
  int64_t shared_portions(const ScanStream& stream, size_t file) const;

  LoaderSettings settings;
  std::vector<ScanStream> streams;
  /// A phase's `rows` are weights: proportions, or else estimates of the stored rows in an epoch.
  OrderSettings order;
  ScanSizes sizes;
  Seat seat;
  /// Whether there are several streams, with proportions.
  bool has_proportions = false;
  /// Whether lanes go from one round straight into the next. Otherwise they are padded until the last has finished.
  bool is_endless = false;
  /// For each phase, which stream fills each slot. Empty if each lane chooses for itself.
  std::vector<Mix> patterns;
  uint64_t run = 0;

  // These change only speed and memory.
  int64_t budget = 0;
  int threads = 1;
  /// The portions that a track reads ahead.
  int64_t track_depth = 1;
  /// For each track, as in PortionQueue::Reach.
  int64_t compressed_files = 1;
  int64_t early_portions = 0;
  /// What a track downloads ahead of its scanners.
  int64_t remote_ahead_bytes = 0;
};

}  // namespace headrace
