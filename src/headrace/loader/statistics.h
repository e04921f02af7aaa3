#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "headrace/base/histogram.h"

namespace headrace {

/// A loader's totals, over all its iterations.
struct LoaderStatistics {
  int64_t batches = 0;
  /// Padding aside.
  int64_t rows = 0;
  int64_t bytes_delivered = 0;
  int64_t bytes_read = 0;
  int64_t read_requests = 0;
  int64_t bytes_downloaded = 0;
  int64_t read_retries = 0;
  Histogram::Buckets read_latencies;
  /// How long the consumer waited for each batch but an iteration's first. Zero for one that was ready.
  Histogram::Buckets wait_latencies;
  int64_t peak_buffer_bytes = 0;
  /// "consumer" if batches were ready when asked for. Otherwise "storage", "metadata", "decode" or "shuffle".
  std::string bottleneck;
  /// The time of each of those stages, summed over threads, and how long the consumer was "waiting".
  std::map<std::string, double> seconds;
  std::vector<std::string> delegated_columns;
};

}  // namespace headrace
