#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "headrace/base/buffer_pool.h"
#include "headrace/dedup/buckets.h"
#include "headrace/dedup/entries.h"

namespace headrace::dedup {

/// Connected components, each named by its least id, so that the order and choice of edges leave no trace.
///
/// It is a union-find over one range of ids at a time, as many as fit in memory. A sweep down the ranges links each id
/// to a lower one, and forwards to a lower range the edges that this implies there. A sweep up then resolves the links.
class Components {
 public:
  /// Ids are less than `ids`.
  Components(uint64_t ids, int64_t memory, Spill& spill);

  void add_edges(Bytes edges);

  /// Writes an Edge to its component for each id that is not alone, in order. Returns where the ids from each of the
  /// ascending `boundaries` start, and then the end.
  std::vector<int64_t> finish(ByteSink& sink, std::span<const uint64_t> boundaries);

 private:
  /// Each range has a bucket of each.
  enum Waiting : uint8_t {
    kEdges,
    /// From an id of this range to its component.
    kLabels,
    /// From an id of this range to a higher one, which needs to know its component.
    kRequests,
    kKinds,
  };

  void send(Waiting kind, Edge edge) { waiting_.add(edge.from / range_ids_ * kKinds + kind, edge); }
  std::span<uint64_t> enter(uint64_t range);
  void start_linking(uint64_t range);
  uint64_t find(uint64_t id);
  void finish_linking();
  void resolve(uint64_t range);

  uint64_t ids_;
  uint64_t range_ids_;
  uint64_t ranges_;
  Spill& spill_;
  Buckets waiting_;
  BufferPool pool_{0};
  Buffer storage_;
  uint64_t first_id_ = 0;
  /// For each id of the present range: its parent, or on the way up its component.
  std::span<uint64_t> links_;
};

}  // namespace headrace::dedup
