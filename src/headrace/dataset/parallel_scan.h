#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "headrace/dataset/portion_queue.h"
#include "headrace/dataset/scoped_session.h"

namespace headrace {

/// Scans stretches in order, on several threads. They work in rounds, within calls of `next`, so none is left running.
/// For one thread at a time.
class ParallelScan {
 public:
  ParallelScan(Dataset dataset, const std::vector<Stretch>& stretches, const ScanOptions& options, int threads);

  /// The rows of the next portion, perhaps none. Nothing at the end. Errors come in their turn.
  std::optional<Batch> next(const Poll& poll = {});
  /// It may run a little ahead of `next`.
  const SkippedRows& skipped() const { return skipped_; }

 private:
  void run_round(const Poll& poll);

  Dataset dataset_;
  int threads_;
  ScopedSession session_;
  SkippedRows skipped_;
  /// For each leg, whether it is so small and far away that its threads mostly wait.
  std::vector<bool> is_waited_for_;
  PortionQueue queue_;
  size_t leg_ = 0;
  /// It starts small, for those who want only the first rows.
  int64_t round_portions_ = 1;
};

}  // namespace headrace
