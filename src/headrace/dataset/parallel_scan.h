#pragma once

#include <cstdint>
#include <deque>
#include <exception>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "headrace/dataset/scanner.h"
#include "headrace/dataset/scoped_session.h"

namespace headrace {

/// Scans stretches in order, on several threads. They work in rounds, within calls of `next`, so none is left running.
/// For one thread at a time.
class ParallelScan {
 public:
  ParallelScan(Dataset dataset, std::vector<Stretch> stretches, const ScanOptions& options, int threads);

  /// The rows of the next portion, perhaps none. Nothing at the end. Errors come in their turn.
  std::optional<Batch> next(const Poll& poll = {});
  /// It may run a little ahead of `next`.
  const SkippedRows& skipped() const { return skipped_; }

 private:
  struct Result {
    Batch batch;
    std::exception_ptr error;
  };

  struct OpenStretch {
    explicit OpenStretch(Stretch own) : stretch(own) {}

    Stretch stretch;
    std::mutex mutex;
    std::unique_ptr<Scanner> scanner;
    bool has_ended = false;
    std::deque<Result> results;
  };

  int64_t bytes_of(Stretch stretch) const;
  void run_round(const Poll& poll);
  /// Until the stretch has this many results.
  void work_on(OpenStretch& open, size_t results);

  Dataset dataset_;
  std::vector<Stretch> stretches_;
  ScanOptions options_;
  int threads_;
  ScopedSession session_;
  SkippedRows skipped_;
  size_t next_stretch_ = 0;
  std::deque<OpenStretch> open_;
  /// It starts small, for those who want only the first rows.
  size_t round_portions_ = 1;
};

}  // namespace headrace
