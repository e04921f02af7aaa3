#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "headrace/io/storage.h"

namespace headrace {

/// Where a loader's time goes, in nanoseconds, over all its iterations.
struct StageCounters {
  IoCounters storage;
  Counter metadata;
  Counter decode;
  Counter shuffle;
  Counter view;
  Counter tokenize;
  Counter pack;
  Counter features;
};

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
  /// "consumer" if batches were ready when asked for. Otherwise the stage that took longest.
  std::string bottleneck;
  /// The time of each stage, summed over threads, and how long the consumer was "waiting".
  std::map<std::string, double> seconds;
  std::vector<std::string> delegated_columns;
  /// In packed rows, padding aside.
  int64_t tokens = 0;
  int64_t skipped_rows = 0;
  /// Of the first few.
  std::vector<std::string> skipped_causes;
};

}  // namespace headrace
