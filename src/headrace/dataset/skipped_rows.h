#pragma once

#include <cstdint>
#include <mutex>
#include <set>
#include <string>
#include <vector>

#include "headrace/base/error.h"

namespace headrace {

/// Counts the bad rows that a run passes over, up to a limit. Thread-safe.
class SkippedRows {
 public:
  explicit SkippedRows(int64_t limit) : limit_(limit) {}

  /// Throws the error unless it is about bad data, and these rows are within the limit. It must name their place,
  /// by which rows that are met again count once.
  void take(const Error& error, int64_t rows = 1);

  int64_t count() const;
  /// The first few.
  std::vector<std::string> messages() const;

 private:
  const int64_t limit_;
  mutable std::mutex mutex_;
  int64_t count_ = 0;
  std::set<uint64_t> seen_;
  std::vector<std::string> messages_;
};

}  // namespace headrace
