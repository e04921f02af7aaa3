#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "headrace/dataset/scanner.h"

namespace headrace {

namespace io {
class Prefetcher;
}

/// A stretch, and how to scan it.
struct ScanLeg {
  Stretch stretch;
  ScanOptions options;
};

/// A leg for each stretch.
std::vector<ScanLeg> legs_of(const std::vector<Stretch>& stretches, const ScanOptions& options = {});

/// Stretches that are scanned one after another, with remote files downloaded ahead.
/// The dataset, the session and the pool outlive it and its scanners. Thread-safe.
class ScanRoute {
 public:
  ScanRoute(const Dataset& dataset, std::vector<ScanLeg> legs, ReadSession& session, BufferPool& pool,
            int64_t remote_ahead_bytes = 64 * kMiB);

  const Dataset& dataset() const { return dataset_; }
  const std::vector<ScanLeg>& legs() const { return legs_; }
  /// Says that the legs before this one are done with.
  void reach(size_t leg) const;
  /// Of a leg that has not been passed.
  std::unique_ptr<Scanner> start(size_t leg) const;

 private:
  const Dataset& dataset_;
  std::vector<ScanLeg> legs_;
  BufferPool& pool_;
  std::shared_ptr<io::Prefetcher> prefetcher_;
};

}  // namespace headrace
