#pragma once

#include <cstdint>
#include <map>
#include <mutex>
#include <vector>

#include "headrace/loader/scan/crew.h"

namespace headrace {

/// Finds how many steps an epoch has by reading every lane, as each rank must, since ranks never communicate.
/// It remembers the answers, which hold for one plan. Thread-safe.
class Census {
 public:
  /// The rows that each lane has. They last as long as the census.
  const std::vector<int64_t>& rows_in(Crew& crew, int64_t epoch);
  /// With proportions, an epoch is as long as all streams together.
  int64_t steps_in(Crew& crew, int64_t epoch);
  /// In a loop of whole epochs.
  int64_t steps_in_loop(Crew& crew, int64_t first_epoch);

 private:
  std::mutex mutex_;
  std::map<int64_t, std::vector<int64_t>> rows_;
};

}  // namespace headrace
